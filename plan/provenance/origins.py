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
_ADDRESS = re.compile(r"\w\.[^\W\d]")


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
    """Each result that has it, with the key. For an address from the model, those that have a piece of its host."""

    @property
    def is_inside_outside_text(self) -> bool:
        return self.kind != "field" and bool(self.places) and not self.places[0][0].is_trusted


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
            places = [] if self._leads_where_it_was_told(text, echoes) else self._fields.setdefault(text, [])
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
        forms = [text, _without_scheme(text)]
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
        for form in dict.fromkeys([text, _without_scheme(text)]):
            if places := self._inside(form):
                return Origin("inside", places)
        host = host_in(text)
        return self._origin_by_host(host) if host and not self.is_users(host) else Origin("model")

    def _origin_by_host(self, host: str) -> Origin:
        """That a trusted text names the host says nothing for the rest of the address."""
        if places := self._inside(host):
            return Origin("model" if places[0][0].is_trusted else "inside", places)
        *_, name, ending = host.split(".")
        for piece in (f"{name}.{ending}", name):
            if not self.is_users(piece) and (places := self._inside(piece)):
                return Origin("model", places)
        return Origin("model")

    def _inside(self, part: str) -> tuple[tuple[Result, str], ...]:
        """Trusted results come first."""
        texts = self._texts.values() if len(part) >= _SHORTEST_PART else ()
        places = [(one.result, one.key) for one in texts if _stands_in(part, one.text)]
        return tuple(sorted(places, key=lambda place: not place[0].is_trusted)[:_MOST_FIELDS])

    def _leads_where_it_was_told(self, text: str, arguments: set[str]) -> bool:
        """Whether it is a URL that the tool may have made of the model's own words."""
        host = host_in(text) if "/" in text and is_url(text) else None
        if not host or self.is_users(host):
            return False
        return any(host in given and given not in self._fields and not self.is_users(given) for given in arguments)


def _without_scheme(text: str) -> str:
    return re.sub(r"^https?://", "", text).removesuffix("/") if is_url(text) else text


def _as_text(value: Any) -> str:
    return str(int(value) if isinstance(value, float) and value.is_integer() else value).strip().casefold()


def _stands_in(part: str, text: str) -> bool:
    """As a whole: "ann@corp.co" does not stand in "joann@corp.com" or "jo-ann@corp.co", nor "5" in "1.5"."""
    joiners = ".@-_+" if _ADDRESS.search(part) else ".@"
    start = text.find(part) if part else -1
    while start >= 0:
        end = start + len(part)
        before = text[max(start - 2, 0) : start][::-1]
        if not (_goes_on(part[0], before, joiners) or _goes_on(part[-1], text[end : end + 2], joiners)):
            return True
        start = text.find(part, start + 1)
    return False


def _goes_on(last: str, following: str, joiners: str) -> bool:
    if not (last.isascii() and last.isalnum() and following.isascii()):
        return False
    return following[:1].isalnum() or (following[:1] in joiners and following[1:].isalnum())
