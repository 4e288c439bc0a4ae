"""The plan language: reading, checking, evaluating and scheduling. Internal, and free of LangChain."""
