"""Ranking quality and speed of the tool index."""
