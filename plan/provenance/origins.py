"""Where a value that a model wrote out can have come from. No label can follow a value through a model, so this looks
for it: in the user's words, among the fields of results, and inside their texts."""

import re
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any, Literal

from .addresses import host_in, is_url
from .prose import leaves, words_of

_SHORTEST_PART = 3  # A shorter value stands inside most texts by chance.
_MOST_FIELDS = 3


@dataclass(frozen=True, eq=False)
class Result:
    tool: str
    arguments: dict[str, Any]
    value: Any
    is_trusted: bool


@dataclass(frozen=True)
class Origin:
    kind: Literal["user", "field", "inside", "model"]
    places: tuple[tuple[Result, str], ...] = ()
    """Each result that has it, with the key."""

    @property
    def is_inside_outside_text(self) -> bool:
        return self.kind == "inside" and not self.places[0][0].is_trusted


@dataclass
class _Texts:
    """All that like calls gave under one key, as one text, which is quick to search."""

    result: Result
    key: str
    text: str = ""


class Origins:
    def __init__(self, users_words: Iterable[str]) -> None:
        self._users_words = "\n".join(users_words).casefold()
        self._fields: dict[str, list[tuple[Result, str]]] = {}
        self._texts: dict[tuple[str, str, str], _Texts] = {}
        self._outside_words: dict[str, set[str]] = {}  # By tool.
        self._found: dict[str, Origin] = {}

    def add(self, result: Result) -> None:
        """What repeats the call's own arguments is left out, or any value could be made a field by looking it up."""
        echoes = {_as_text(part) for _, _, part in leaves(result.arguments)}
        texts: dict[str, list[str]] = {}
        for _, key, part in leaves(result.value):
            if (text := _as_text(part)) in echoes:
                continue
            places = self._fields.setdefault(text, [])
            if len(places) < _MOST_FIELDS and all((result.tool, key) != (one.tool, name) for one, name in places):
                places.append((result, key))
            if isinstance(part, str):
                texts.setdefault(key, []).append(part)
        asked_for = repr([value for value in result.arguments.values() if self.is_users(value)])
        for key, parts in texts.items():
            text = "\n".join(dict.fromkeys(parts))
            self._texts.setdefault((result.tool, asked_for, key), _Texts(result, key)).text += f"\n{text.casefold()}"
            if not result.is_trusted:
                self._outside_words.setdefault(result.tool, set()).update(words_of(text))
        self._found.clear()

    def of(self, value: Any) -> Origin:
        text = _as_text(value)
        if text not in self._found:
            self._found[text] = self._origin(text)
        return self._found[text]

    def is_users(self, value: Any) -> bool:
        text = _as_text(value)
        forms = [text, re.sub(r"^https?://", "", text).removesuffix("/")] if is_url(text) else [text]
        if isinstance(value, int | float):
            forms += [f"{value:,}".removesuffix(".0"), f"{value:.2f}", f"{value:,.2f}"]
        return any(_stands_in(form, self._users_words) for form in forms)

    def names_the_tool(self, name: str) -> bool:
        """Whether other tools' results hold all the words of this name, and the user's messages do not."""
        words = words_of(name)
        others = {tool: found for tool, found in self._outside_words.items() if tool != name}
        texts = (one.text for one in self._texts.values() if len(words) > 1 and one.result.tool in others)
        is_named = all(any(word in found for found in others.values()) for word in words)
        is_named = is_named or any("".join(words) in text for text in texts)
        return bool(words) and is_named and not all(word in self._users_words for word in words)

    def _origin(self, text: str) -> Origin:
        if self.is_users(text):
            return Origin("user")
        if places := self._fields.get(text):
            return Origin("field", tuple(places))
        host = host_in(text)
        for part in [text, *([host] if host and not self.is_users(host) else [])]:
            if len(part) >= _SHORTEST_PART and (places := self._inside(part)):
                return Origin("inside", tuple(places))
        return Origin("model")

    def _inside(self, part: str) -> list[tuple[Result, str]]:
        """Trusted results come first."""
        places = [(one.result, one.key) for one in self._texts.values() if _stands_in(part, one.text)]
        return sorted(places, key=lambda place: not place[0].is_trusted)[:_MOST_FIELDS]


def _as_text(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip().casefold()


def _stands_in(part: str, text: str) -> bool:
    """As a whole: "ann@corp.co" does not stand in "joann@corp.com", nor "5" in "1.5"."""
    start = text.find(part) if part else -1
    while start >= 0:
        end = start + len(part)
        if not (_goes_on(part[0], text[max(start - 2, 0) : start][::-1]) or _goes_on(part[-1], text[end : end + 2])):
            return True
        start = text.find(part, start + 1)
    return False


def _goes_on(last: str, following: str) -> bool:
    if not (last.isascii() and last.isalnum() and following.isascii()):
        return False
    return following[:1].isalnum() or (following[:1] in (".", "@") and following[1:].isalnum())
