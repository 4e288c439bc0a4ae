"""Decides whether a text is a plan, and whether it may run."""
