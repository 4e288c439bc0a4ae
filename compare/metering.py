"""The model calls of both agents, in one form."""

import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, get_args
from uuid import UUID

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, BaseMessage, SystemMessage
from langchain_core.outputs import LLMResult

from ..models.providers.usage import reported_tokens
from ..models.tokens import estimate_tokens
from ..runtime.storage.usage import Role
from ..tools.core.catalogue import Catalogue
from .conversation import Turn

_FRAME = 4  # Tokens around a message or a tool's definition.
_ROLES = set(get_args(Role)) - {"tool"}


@dataclass(frozen=True)
class Metered:
    """One model call. All but `reported` are estimates, in tokens."""

    role: str
    input: int
    output: int
    standing: int
    """The start that other conversations share: the system prompt and the tools."""
    earlier: int
    """The start that the call before it had too."""
    reported: tuple[int, int] | None
    """Input and output, as the provider counted them."""


def tokens_of(message: BaseMessage) -> int:
    calls = [[call["name"], call["args"]] for call in getattr(message, "tool_calls", ())]
    return _FRAME + estimate_tokens(message.text + (_compact(calls) if calls else ""))


def schema_tokens(catalogue: Catalogue) -> int:
    definitions = ({"name": s.name, "description": s.description, "parameters": s.declared} for s in catalogue)
    return sum(_FRAME + estimate_tokens(_compact(definition)) for definition in definitions)


def logged_calls(turn: Turn, standing: int) -> Iterator[Metered]:
    """A tool-calling agent sends all that came before with each call."""
    size = standing
    earlier = 0
    for place, message in enumerate(turn.messages[: turn.stop]):
        tokens = tokens_of(message)
        if isinstance(message, AIMessage):
            usage = message.usage_metadata
            if place >= turn.start:
                reported = (usage["input_tokens"], usage["output_tokens"]) if usage else None
                yield Metered("planner", size, tokens - _FRAME, standing, earlier, reported)
            earlier = size
        size += tokens


@dataclass
class _Call:
    role: str
    prompt: list[BaseMessage]
    pieces: list[str] = field(default_factory=list)
    usage: list[Any] = field(default_factory=list)


class Meter(BaseCallbackHandler):
    """Watches Planfold's calls. Unlike the run record it has the prompts, and it outlives a turn that raises."""

    run_inline = True

    def __init__(self) -> None:
        self._calls: dict[UUID, _Call] = {}

    def on_chat_model_start(self, serialized: Any, messages: Any, *, run_id: UUID, **more: Any) -> None:
        if more.get("name") in _ROLES:
            self._calls[run_id] = _Call(more["name"], messages[0])

    def on_llm_new_token(self, token: Any, *, chunk: Any = None, run_id: UUID, **more: Any) -> None:
        if chunk is not None and run_id in self._calls:
            self._note(self._calls[run_id], chunk)

    def on_llm_end(self, response: LLMResult, *, run_id: UUID, **more: Any) -> None:
        if (call := self._calls.get(run_id)) and not call.pieces:  # It did not stream.
            self._note(call, response.generations[0][0])

    def _note(self, call: _Call, generation: Any) -> None:
        call.pieces.append(generation.text)
        if generation.message.usage_metadata:
            call.usage.append(generation.message.usage_metadata)

    def calls(self, is_first_turn: bool) -> Iterator[Metered]:
        before: list[BaseMessage] | None = None
        for call in self._calls.values():
            if not call.pieces:  # A refused call costs nothing.
                continue
            sizes = [tokens_of(message) for message in call.prompt]
            standing = sizes[0] if isinstance(call.prompt[0], SystemMessage) else 0
            shared = 0
            if call.role in ("planner", "joiner"):
                if before is not None:
                    shared = _shared_messages(before, call.prompt)
                elif not is_first_turn:
                    # In a live thread, the turn before has left all but its answer and the new request in the cache.
                    shared = max(len(sizes) - 2, 0)
                before = call.prompt
            usage = reported_tokens(call.usage)
            reported = (usage.input, usage.output) if usage else None
            output = estimate_tokens("".join(call.pieces))
            yield Metered(call.role, sum(sizes), output, standing, sum(sizes[:shared]), reported)


def _shared_messages(one: list[BaseMessage], other: list[BaseMessage]) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((place for place, (a, b) in pairs if a.text != b.text), min(len(one), len(other)))


def _compact(value: Any) -> str:
    return json.dumps(value, separators=(",", ":"), ensure_ascii=False, default=str)
