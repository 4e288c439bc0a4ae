"""Finds the few tools that fit a request."""

from .index import ToolIndex

__all__ = ["ToolIndex"]
