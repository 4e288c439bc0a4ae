"""The tokens that a provider reports in the chunks of one reply."""

from typing import Any


def reported_tokens(chunks: list[Any]) -> tuple[int, int, int] | None:
    """Input, output and cached input tokens, from each chunk's `usage_metadata`."""
    with_input = [usage for usage in chunks if usage["input_tokens"]]
    if not with_input:
        return None
    # Only a server that sends running totals counts the input twice.
    parts = chunks if len(with_input) == 1 else with_input[-1:]
    cached = sum(usage.get("input_token_details", {}).get("cache_read") or 0 for usage in parts)
    return with_input[-1]["input_tokens"], sum(usage["output_tokens"] for usage in parts), cached
