"""Steps' values by name, for later plans of the run and for follow-up requests."""

from collections.abc import Iterator, Mapping
from typing import Any

from ..configs.secrets import Redactor
from ..models.tokens import estimate_tokens
from ..plan.errors import clip
from ..plan.functions import quote
from ..plan.values import dump_value, load_value, shape, to_text

_KEPT_NAMES = 50
_KEPT_CHARS = 8_000_000
_SHORT_VALUE = 60


class Results(Mapping[str, Any]):
    """Oldest first. Values are stored as text, and read only when used."""

    def __init__(self, stored: Mapping[str, dict[str, str]]) -> None:
        self.stored = dict(stored)

    def __getitem__(self, name: str) -> Any:
        return load_value(self.stored[name]["value"])

    def __contains__(self, name: object) -> bool:
        return name in self.stored

    def __iter__(self) -> Iterator[str]:
        return iter(self.stored)

    def __len__(self) -> int:
        return len(self.stored)

    def keep(self, name: str, value: Any, source: str) -> dict[str, str] | None:
        """Store a value, and return the different one that it displaces, if any."""
        text, before = dump_value(value), self.stored.pop(name, None)
        about = to_text(value) if len(text) <= _SHORT_VALUE else shape(value)
        self.stored[name] = {"value": text, "about": about, "source": clip(source.partition(" = ")[2], 120)}
        return before if before and before["value"] != text else None

    def described(self, tokens: int) -> dict[str, str]:
        """The shape and the source of each of the latest results that fit."""
        known, redact = [], Redactor()
        for name, entry in reversed(self.stored.items()):
            about = redact(f"{quote(entry['about'])} from {entry['source']}")
            if (tokens := tokens - estimate_tokens(name + about)) < 0:
                break
            known += [(name, about)] * name.isidentifier()
        return dict(reversed(known))

    def for_next_turn(self) -> dict[str, dict[str, str]]:
        kept, room = [], _KEPT_CHARS
        for name, entry in reversed(self.stored.items()):
            if name.isidentifier() and len(entry["value"]) <= room and len(kept) < _KEPT_NAMES:
                kept.append((name, entry))
                room -= len(entry["value"])
        return dict(reversed(kept))
