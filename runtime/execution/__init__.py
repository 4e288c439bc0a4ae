"""Model calls, tool calls, gates and budgets."""
