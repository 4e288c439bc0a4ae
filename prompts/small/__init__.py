"""All that only a small model is told, and the mending of its replies."""
