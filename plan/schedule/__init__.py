"""Starts each call as soon as its order allows, and reports what became of the plan."""
