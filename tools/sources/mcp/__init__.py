"""MCP servers, each on one held session."""
