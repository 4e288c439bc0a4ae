"""The tokens that a provider reports in the chunks of one reply."""

from collections import Counter
from dataclasses import dataclass
from typing import Any

_TIERS = ("priority", "flex")  # On these, OpenAI's client puts the tier's name before each key.


@dataclass(frozen=True)
class Tokens:
    input: int
    output: int = 0
    cache_read: int = 0  # Reads and writes are parts of the input.
    cache_write: int = 0
    hour_cache_write: int = 0  # The part of the writes that is kept for an hour, at a higher price.
    tier: str | None = None


def reported_tokens(chunks: list[Any], *, are_differences: bool = False) -> Tokens | None:
    """From each chunk's `usage_metadata`. Gemini's clients give differences, and one may be negative."""
    with_input = [usage for usage in chunks if usage["input_tokens"]]
    if not with_input:
        return None
    # Otherwise, only a server that sends running totals counts the input twice.
    parts = chunks if are_differences or len(with_input) == 1 else with_input[-1:]
    details: Counter[str] = Counter()
    for usage in parts:
        details.update({key: n for key, n in usage.get("input_token_details", {}).items() if isinstance(n, int)})
    tier = next((tier for tier in _TIERS if tier in details), None)
    prefix = f"{tier}_" if tier else ""
    read, hour = details[f"{prefix}cache_read"], details["ephemeral_1h_input_tokens"]
    # A client that splits the writes by lifetime may zero their total, or keep it.
    written = max(details[f"{prefix}cache_creation"], details["ephemeral_5m_input_tokens"] + hour)
    total = max(0, sum(usage["input_tokens"] for usage in parts))
    if read + written > total:  # This server leaves them out of the input.
        total += read + written
    return Tokens(total, sum(usage["output_tokens"] for usage in parts), read, written, hour, tier)
