"""Aegra loads graphs by file path, which a module with relative imports does not allow."""

from planfold.graphs.studio import llmcompiler, rewoo

__all__ = ["llmcompiler", "rewoo"]
