"""What the nodes work with: state, model calls, tool calls, budgets and the journal. Internal."""
