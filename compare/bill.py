"""Prices both agents' calls by one rule for the cache, whatever the providers' caches did on the day."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from ..models.providers.prices import Price
from ..models.providers.usage import Tokens
from .metering import Metered

SHORTEST_CACHED = 1024


@dataclass(frozen=True)
class Tariff:
    unit: str
    prices: Mapping[Any, Price]
    """By the role of the call."""

    def bill(self, calls: Sequence[Metered], is_estimate: bool) -> dict[str, Any]:
        cold = [_tokens(call, is_estimate, call.earlier) for call in calls]
        warm = [_tokens(call, is_estimate, max(call.earlier, call.standing)) for call in calls]
        return {
            "model_calls": len(calls),
            "input_tokens": sum(tokens.input for tokens in cold),
            "cached_tokens": sum(tokens.cache_read for tokens in cold),
            "output_tokens": sum(tokens.output for tokens in cold),
            "bill": self._total(calls, cold),
            "warm_bill": self._total(calls, warm),
        }

    def _total(self, calls: Sequence[Metered], tokens: Sequence[Tokens]) -> float:
        return sum(self.prices[call.role](counted) for call, counted in zip(calls, tokens, strict=True))


def tariff_for(prices: Mapping[Any, Price | None]) -> Tariff:
    """Dollars if every model has a price. A local model's price of nothing would compare nothing."""
    known = {role: price for role, price in prices.items() if price and price(Tokens(1000))}
    if len(known) == len(prices):
        return Tariff("USD", known)
    return Tariff("token units", dict.fromkeys(prices, _in_token_units))


def _in_token_units(tokens: Tokens) -> float:
    plain = tokens.input - tokens.cache_read - tokens.cache_write
    return plain + 0.1 * tokens.cache_read + 1.25 * tokens.cache_write + 5 * tokens.output


def _tokens(call: Metered, is_estimate: bool, seen: int) -> Tokens:
    size, output = (call.input, call.output) if is_estimate or not call.reported else call.reported
    if size < SHORTEST_CACHED or call.role not in ("planner", "joiner"):
        return Tokens(size, output)
    # What is new is known from the messages. The rest of a reported prompt came before it, even if it is not logged.
    read = max(0, size - (call.input - seen)) if seen else 0
    read = read if read >= SHORTEST_CACHED else 0
    return Tokens(size, output, cache_read=read, cache_write=size - read)
