"""Chat models by name, and a scripted one for tests."""

from .resolve import load_model
from .scripted import ScriptedModel

__all__ = ["ScriptedModel", "load_model"]
