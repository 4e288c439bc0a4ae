"""Cuts a reply into statements, and reads the papers' notations and literal calls."""
