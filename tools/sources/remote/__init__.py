"""What MCP servers and APIs share: a background loop, the rules for HTTP, and the hiding of secrets."""
