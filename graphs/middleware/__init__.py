"""Planning inside LangChain's own agent, which runs the hooks and makes the calls."""
