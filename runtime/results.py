"""A plan's variables, kept for later plans of the run and for follow-up requests."""

from collections.abc import Iterable, Mapping
from typing import Any

from ..configs.secrets import Redactor
from ..models.tokens import estimate_tokens
from ..plan.builtins import quote
from ..plan.errors import clip
from ..plan.scheduler import Outcome
from ..plan.values import JsonText, dump_value, load_value, shape, to_text
from .large_values import LargeValues

Entry = dict[str, str]  # The `value` as text or a reference, a word `about` it, and its `source`.
_KEPT_NAMES = 50
_KEPT_CHARS = 8_000_000
_SHORT_VALUE = 60


def entries(outcome: Outcome) -> dict[str, Entry]:
    kept = {}
    for name, step in {name: run.step for run in outcome.steps for name in run.step.binds}.items():
        if name in outcome.variables:
            is_json = type(value := outcome.variables[name]) is JsonText
            # As the call's own result, so that it is stored once.
            text = outcome.texts.get(id(value)) or dump_value(str(value) if is_json else value)
            about = to_text(value) if len(text) <= _SHORT_VALUE else shape(value)
            source = clip(step.source.partition(" = ")[2] if step.is_assignment else "a block", 120)
            kept[name] = {"value": text, "about": about, "source": source} | ({"is_json": "yes"} if is_json else {})
    return kept


class Results:
    """Oldest first. Values are read only when used."""

    def __init__(self, stored: Mapping[str, Entry]) -> None:
        self.stored = dict(stored)

    async def load(self, name: str, large: LargeValues) -> tuple[Any, int] | None:
        """The value and its size."""
        if not (entry := self.stored.get(name)):
            return None
        value = load_value(text := await large.unpacked(entry["value"]))
        return JsonText(value) if entry.get("is_json") else value, len(text)

    async def update(self, bound: Iterable[str], kept: dict[str, Entry], large: LargeValues) -> None:
        """A later plan must not take an older value for one that this plan failed to make."""
        for name in bound:
            self.stored.pop(name, None)
        self.stored |= {name: entry | {"value": await large.packed(entry["value"])} for name, entry in kept.items()}

    def described(self, tokens: int) -> dict[str, str]:
        """The shape and the source of each of the latest results that fit."""
        known, redact = [], Redactor()
        for name, entry in reversed(self.stored.items()):
            about = redact(f"{quote(entry['about'])} from {entry['source']}")
            if (tokens := tokens - estimate_tokens(name + about)) < 0:
                break
            known += [(name, about)] * name.isidentifier()
        return dict(reversed(known))

    def for_next_turn(self) -> dict[str, Entry]:
        kept, room = [], _KEPT_CHARS
        for name, entry in reversed(self.stored.items()):
            if len(entry["value"]) <= room and len(kept) < _KEPT_NAMES:
                kept.append((name, entry))
                room -= len(entry["value"])
        return dict(reversed(kept))
