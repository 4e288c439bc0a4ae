"""A plan's variables, kept for later plans of the run and for follow-up requests."""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from typing import Any

from ...configs.secrets import Redactor
from ...models.tokens import estimate_tokens
from ...plan.errors import clip
from ...plan.interpret.builtins import quote
from ...plan.provenance.labels import EARLIER, OUTSIDE
from ...plan.schedule.scheduler import Outcome
from ...plan.storing import UnstorableError, dump_value, load_value
from ...plan.values import JsonText, shape, to_text
from .draft import new_id
from .large_values import LargeValues
from .sharing import shared_parts, with_shared_parts

Entry = dict[str, str]
"""The `value` as text or a reference, a word `about` it, its `source` and `label`, and what it has
`shared` with its `group`."""
_KEPT_NAMES = 1000
_KEPT_CHARS = 8_000_000
_SHORT_VALUE = 60
_UNKNOWN_LABEL = [EARLIER, OUTSIDE]  # Of a variable from before state version 3.


def entries(outcome: Outcome) -> dict[str, Entry]:
    """Of the variables that will come back as they are. Those that the plan only loaded have no `source` yet."""
    steps = {name: run.step for run in outcome.steps for name in run.step.binds}
    kept: dict[str, Entry] = {}
    for name in dict.fromkeys([*outcome.loaded, *steps]):
        if name in outcome.variables:
            with suppress(UnstorableError):
                kept[name] = _entry(outcome.variables[name], outcome.texts)
                kept[name]["label"] = json.dumps(outcome.labels[name])
        if name in kept and (step := steps.get(name)):
            kept[name]["source"] = clip(step.source.partition(" = ")[2] if step.is_assignment else "a block", 120)
    group = new_id()
    for name, marks in shared_parts({name: outcome.variables[name] for name in kept}).items():
        kept[name] |= {"group": group, "shared": json.dumps(marks)}
    return kept


def _entry(value: Any, texts: Mapping[int, str]) -> Entry:
    is_json = type(value) is JsonText
    # As the call's own result, so that it is stored once.
    text = texts.get(id(value)) or dump_value(str(value) if is_json else value)
    about = to_text(value) if len(text) <= _SHORT_VALUE and not is_json else shape(value)
    return {"value": text, "about": about} | ({"is_json": "yes"} if is_json else {})


class Results:
    """Oldest first. Values are read only when used."""

    def __init__(self, stored: Mapping[str, Entry]) -> None:
        self.stored = dict(stored)

    async def load(self, name: str, large: LargeValues) -> dict[str, tuple[Any, int, list[str]]]:
        """The variable, and all those that share a part with it, each with its size and label."""
        if name not in self.stored:
            return {}
        group = self.stored[name].get("group")
        names = [other for other, entry in self.stored.items() if entry.get("group") == group] if group else [name]
        loaded = {}
        shared: dict[int, Any] = {}
        for member in names:
            entry = self.stored[member]
            text = await large.unpacked(entry["value"])
            value = JsonText(load_value(text)) if entry.get("is_json") else load_value(text)
            if group:
                value = with_shared_parts(value, json.loads(await large.unpacked(entry["shared"])), shared)
            loaded[member] = value, len(text), json.loads(entry["label"]) if "label" in entry else _UNKNOWN_LABEL
        return loaded

    async def update(self, touched: Iterable[str], kept: dict[str, Entry], large: LargeValues) -> None:
        """A later plan must not take an older value for one that this plan failed to make."""
        earlier = {name: self.stored.pop(name) for name in touched if name in self.stored}
        for name, entry in kept.items():
            # Where it came from, and which hooks may have edited that.
            origin = {key: text for key, text in earlier.get(name, {}).items() if key in ("source", "plan", "digest")}
            packed = {key: await large.packed(entry[key]) for key in ("value", "shared") if key in entry}
            self.stored[name] = ({} if "source" in entry else origin) | entry | packed

    def described(self, tokens: int) -> dict[str, str]:
        """The shape and the source of each of the latest results that fit."""
        known = []
        redact = Redactor()
        for name, entry in reversed(self.stored.items()):
            about = redact(f"{quote(entry['about'])} from {entry['source']}")
            if (tokens := tokens - estimate_tokens(name + about)) < 0:
                break
            known += [(name, about)] * name.isidentifier()
        return dict(reversed(known))

    def for_next_turn(self) -> dict[str, Entry]:
        kept = []
        room = _KEPT_CHARS
        for name, entry in reversed(self.stored.items()):
            if len(entry["value"]) <= room and len(kept) < _KEPT_NAMES:
                kept.append((name, entry))
                room -= len(entry["value"])
        return dict(reversed(kept))
