"""All that a model is told. Plain values go in, and messages come out. Internal."""
