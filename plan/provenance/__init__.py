"""Follows what comes from tools through a plan."""
