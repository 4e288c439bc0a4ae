"""The graphs' nodes, with their state and prompts. Internal."""
