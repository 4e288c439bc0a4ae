"""Walks a plan as Python would, and looks ahead past the results that are missing."""
