"""Tools from the places where people already have them."""

from .loading import load_tools

__all__ = ["load_tools"]
