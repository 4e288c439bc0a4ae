"""The application's own part of the graph's state, which is all that its tools and middleware see."""

from collections.abc import Collection, Iterable, Mapping
from copy import copy
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from langgraph.channels import BaseChannel, EphemeralValue, LastValue, UntrackedValue

from ..storage.job_state import JOB_KEY
from .graph_state import State

Writes = list[tuple[str, Any]]
OWN_KEYS = State.__annotations__.keys() - {"messages", JOB_KEY}


@dataclass(frozen=True)
class AppSchema:
    keys: Collection[str] = ("messages",)
    channels: Mapping[str, BaseChannel[Any, Any, Any]] = field(default_factory=dict)

    @cached_property
    def renamed(self) -> dict[str, str]:
        """Where the application has a `draft` or `results` too, ours gives way."""
        return {key: f"planfold_{key}" for key in OWN_KEYS if key in self.keys}

    def key(self, own: str) -> str:
        return self.renamed.get(own, own)

    def ours(self, state: Any) -> Any:
        if not self.renamed:
            return state
        return {own: state[key] for own in State.__annotations__ if (key := self.key(own)) in state}

    def theirs(self, state: Mapping[str, Any]) -> dict[str, Any]:
        return {key: state[key] for key in self.keys if key in state}

    def applied(self, state: Mapping[str, Any], writes: Iterable[tuple[str, Any]]) -> dict[str, Any]:
        """The state as it will be, for the calls that follow in the same graph step."""
        state = dict(state)
        for key, value in writes:
            if key != "messages" and key in self.channels:
                channel = self.channels[key].copy()
                if key in state and self._reduces(key):
                    channel = channel.from_checkpoint(copy(state[key]))  # A reducer may change it in place.
                channel.update([value])
                state[key] = channel.get()
        return state

    def for_one_step(self, writes: Writes) -> Writes:
        """A key with no reducer takes one value a step, so it gets the last."""
        last = {key: place for place, (key, _) in enumerate(writes)}
        return [(key, value) for place, (key, value) in enumerate(writes) if self._reduces(key) or last[key] == place]

    def _reduces(self, key: str) -> bool:
        is_plain = isinstance(self.channels.get(key), LastValue | EphemeralValue | UntrackedValue | None)
        return key == "messages" or not is_plain
