"""The record of each model call, and their sum."""

from collections.abc import Iterable
from secrets import token_hex
from typing import Any, Literal

from langchain_core.messages import UsageMetadata
from pydantic import BaseModel, Field

Role = Literal["intents", "planner", "llm", "look", "joiner", "tool"]


class ModelCall(BaseModel):
    id: str = Field(default_factory=lambda: token_hex(8))
    role: Role
    model: str
    started: float
    ended: float = 0
    input_tokens: int = 0
    output_tokens: int = 0
    cached_tokens: int = 0
    cache_write_tokens: int = 0
    estimated: bool = False
    cost: float | None = 0
    error: str | None = None


def usage(calls: Iterable[ModelCall]) -> dict[str, Any]:
    counted = [call for call in calls if not call.error or call.output_tokens]  # A refused call cost nothing.
    costs = [call.cost for call in counted if call.cost is not None]
    return {
        "model_calls": len(counted),
        "input_tokens": sum(call.input_tokens for call in counted),
        "output_tokens": sum(call.output_tokens for call in counted),
        "cached_tokens": sum(call.cached_tokens for call in counted),
        "cache_write_tokens": sum(call.cache_write_tokens for call in counted),
        "estimated": any(call.estimated for call in counted),
        "cost": sum(costs) if len(costs) == len(counted) else None,
    }


def usage_metadata(calls: Iterable[ModelCall]) -> UsageMetadata | None:
    """What providers reported, as LangChain's messages carry it."""
    if not (spent := usage(call for call in calls if not call.estimated))["model_calls"]:
        return None
    return UsageMetadata(
        input_tokens=spent["input_tokens"],
        output_tokens=spent["output_tokens"],
        total_tokens=spent["input_tokens"] + spent["output_tokens"],
        input_token_details={"cache_read": spent["cached_tokens"], "cache_creation": spent["cache_write_tokens"]},
    )
