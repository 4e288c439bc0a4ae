"""Cuts a large value down to size. It keeps its shape, its ends and what is nearest the request, and marks each gap."""

import json
import math
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, MappingView, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import chain, count, pairwise
from typing import Any

from ..plan.values import JsonText, as_data, from_tool, to_json
from .relevance import as_bytes, nearest, search_words

_COLLECTIONS = (dict, list, tuple, set, frozenset, deque, range, MappingView)
_GAP = re.compile(r"\[… (\d[\d,]{0,20}) (characters|items|fields) left out\]")
_BREAKS = [re.compile(pattern) for pattern in (r"\n", r"[.!?]\s|。", r"\s")]
_GAP_BYTES = 36
_SMALLEST_ITEM = 240  # Fewer items that can be read beat many that cannot.
_SMALLEST_FIELD = 40
_PASSAGE = _LONGEST_KEY = 200
_DEEPEST = 60
# Past these, a value is too large to be parsed, sorted or searched for earlier gaps without holding up other work.
_LONG_TEXT, _MANY_ITEMS = 4_000_000, 20_000
_quoted = json.JSONEncoder(ensure_ascii=False).encode


def size(value: Any, most: int = 1_000_000) -> int:
    """Bytes, not characters, because they track tokens in every script. Counting may stop once it is past `most`."""
    if isinstance(value, JsonText):
        value = _current(value)
    if isinstance(value, str):
        return len(value) if len(value) > most else _bytes(value)
    return _json_size(value, most)


def excerpt(value: Any, limit: int, request: str = "", redact: Callable[[str], str] | None = None) -> Any:
    """JSON data of about `limit` bytes at most. `redact` is given each text that is shown, before it is cut."""
    if isinstance(value, JsonText):
        value = _current(value)
    if size(value, limit) <= limit:
        return _Cutter([], redact).whole(value, 0)
    if isinstance(value, str) and len(value) <= _LONG_TEXT:
        value = as_data(from_tool(value))
    return _Cutter(search_words(request), redact).cut(value, limit, 0)


def shares(sizes: Sequence[int], total: int) -> list[int]:
    """Divide `total` evenly, except that no part gets more than it needs."""
    given = [0] * len(sizes)
    for done, part in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        given[part] = max(0, min(sizes[part], total // (len(sizes) - done)))
        total -= given[part]
    return given


@dataclass(frozen=True)
class _Cutter:
    words: list[bytes]
    redact: Callable[[str], str] | None

    def whole(self, value: Any, depth: int) -> Any:
        if not isinstance(value, _COLLECTIONS):
            plain = _scalar(value)
            text = plain if isinstance(plain, str) else str(plain)  # A secret may be all digits.
            return plain if (safe := self._safe(text)) == text else safe
        if depth > _DEEPEST:
            return _left_out(value)
        if isinstance(value, dict):
            return _as_dict((self._safe(str(key)), self.whole(item, depth + 1)) for key, item in value.items())
        return [self.whole(item, depth + 1) for item in _members(value)]

    def cut(self, value: Any, limit: int, depth: int) -> Any:
        if isinstance(value, JsonText):
            value = _current(value)
        if _json_size(value, limit) <= max(limit, _GAP_BYTES):
            return self.whole(value, depth)
        if not isinstance(value, _COLLECTIONS):
            return _cut_text(self._safe(str(_scalar(value))), limit, self.words)
        if limit < _SMALLEST_FIELD or depth > 20:
            return _left_out(value)
        return self._cut_entries(value, limit, depth)

    def _cut_entries(self, value: Any, limit: int, depth: int) -> Any:
        is_dict = isinstance(value, dict)
        order = value if isinstance(value, list | tuple | range) else list(_members(value))
        floor = max(_SMALLEST_FIELD, min(_SMALLEST_FIELD if is_dict else _SMALLEST_ITEM, limit // 2 - _GAP_BYTES))

        def item(index: int) -> Any:
            return value[order[index]] if is_dict else order[index]

        def key(index: int) -> str:
            return _cut_text(self._safe(str(order[index])), _LONGEST_KEY, []) if is_dict else ""

        def overhead(index: int) -> int:
            return _bytes(key(index)) + 6 if is_dict else 2

        def searched(start: int, stop: int) -> bytes:
            part = order[start:stop]
            return as_bytes([part, list(map(value.__getitem__, part))] if is_dict else part)

        def missing(start: int, stop: int) -> int:
            return stop - start if len(order) > _MANY_ITEMS else sum(_stands_for(item(i)) for i in range(start, stop))

        kept = _choose(
            len(order),
            lambda index: overhead(index) + min(_json_size(item(index), floor), floor),
            limit,
            lambda: nearest(len(order), searched, self.words),
        )
        kept = [index for index in kept if _stands_for(item(index)) == 1]  # An earlier gap joins those beside it.
        gaps = {stop: missing(last + 1, stop) for last, stop in pairwise([-1, *kept, len(order)]) if stop > last + 1}
        room = limit - sum(map(overhead, kept)) - _GAP_BYTES * len(gaps)
        given = dict(zip(kept, _divide([item(index) for index in kept], room), strict=True))
        parts: list[tuple[str, Any]] = []
        for index in [*kept, len(order)]:
            if index in gaps:
                parts.append(("…", _gap(gaps[index], "fields" if is_dict else "items")))
            if index in given:
                parts.append((key(index), self.cut(item(index), given[index], depth + 1)))
        return _as_dict(parts) if is_dict else [part for _, part in parts]

    def _safe(self, text: str) -> str:
        return self.redact(text) if self.redact else text


def _cut_text(text: str, limit: int, words: list[bytes]) -> str:
    if len(text) <= limit and _bytes(text) <= limit:
        return text
    ends = text[:limit] + text[-limit:] if limit > 0 else " "
    stride = max(4, min(_PASSAGE, (limit - _GAP_BYTES) * len(ends) // _bytes(_quoted(ends)) // 5))
    total = len(text) // stride - 1  # The last passage is a long one, so that a closing line stays whole.
    if total < 3:
        return text

    def start(index: int) -> int:
        return 0 if index == 0 else len(text) if index == total else _next_break(text, index * stride, stride)

    def passages(first: int, stop: int) -> str:
        return text[start(first) : start(stop)]

    def hits() -> list[int]:
        return nearest(total, lambda *span: as_bytes(passages(*span)), words if limit >= 400 else [])

    parts = []
    kept = _choose(total, lambda index: _bytes(_quoted(passages(index, index + 1))) - 2, limit, hits)
    for last, index in pairwise([-1, *kept]):
        if (missing := start(index) - start(last + 1)) > 0:
            earlier = _GAP.finditer(text, start(last + 1), start(index)) if len(text) <= _LONG_TEXT else ()
            missing += sum(_amount(gap) - len(gap[0]) for gap in earlier if gap[2] == "characters")
            parts.append(_gap(missing, "characters"))
        parts.append(passages(index, index + 1))
    return "".join(parts)


def _next_break(text: str, position: int, within: int) -> int:
    """The end of a line, or else of a sentence or a word, but never a place inside an earlier gap's mark."""
    found = next(filter(None, (pattern.search(text, position, position + within) for pattern in _BREAKS)), None)
    position = found.end() if found else position
    marks = _GAP.finditer(text, max(0, position - 50), position + 50)
    return next((mark.end() for mark in marks if mark.start() < position < mark.end()), position)


def _choose(total: int, cost: Callable[[int], int], limit: int, hits: Callable[[], list[int]]) -> list[int]:
    """The first part and the last, then those nearest the request, then more from both ends."""
    kept = {0, total - 1}
    room = limit - sum(map(cost, kept)) - _GAP_BYTES

    def take(indexes: Iterable[int], leave: int = 0) -> None:
        nonlocal room
        for index in indexes:
            if index not in kept:
                price = cost(index) + _GAP_BYTES * (1 - (index - 1 in kept) - (index + 1 in kept))
                if price > room - leave:
                    return
                kept.add(index)
                room -= price

    ends, spare = set(kept), room
    take(range(total))
    if len(kept) < total:  # Only now is a search worth its time.
        kept, room = ends, spare
        take(range(total - 1, 0, -1), leave=room * 9 // 10)
        take(range(total), leave=room * 9 // 10)
        take(hits())
        take(range(total - 1, 0, -1), leave=room * 3 // 4)
        take(range(total))
    return sorted(kept)


def _divide(items: list[Any], room: int) -> list[int]:
    """`shares`, without measuring any item further than the share that it could get."""
    needs = [room + 1] * len(items)
    for _ in range(3):
        for index, share in enumerate(shares(needs, room)):
            if needs[index] > room and (need := _json_size(items[index], share)) <= share:
                needs[index] = need
    return shares(needs, room)


def _json_size(value: Any, most: int) -> int:
    total, pending = 0, [iter([value])]
    while pending and total <= most:
        for item in pending[-1]:
            if isinstance(item, str):
                total += len(item) if len(item) > most else _bytes(_quoted(item))
            elif isinstance(item, bytes | bytearray) and len(item) > most:
                total += len(item)
            elif isinstance(item, _COLLECTIONS):
                is_dict = isinstance(item, dict)
                total += max(2, len(item) * (4 if is_dict else 2))
                entries = ((str(key), part) for key, part in item.items()) if is_dict else ()
                pending.append(chain.from_iterable(entries) if is_dict else _members(item))
                break
            else:
                total += _bytes(_quoted(plain)) if isinstance(plain := _scalar(item), str) else len(str(plain))
            if total > most:
                break
        else:
            pending.pop()
    return total


def _bytes(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode(errors="replace"))


def _scalar(value: Any) -> Any:
    if isinstance(value, int) and value.bit_length() > 14_000:  # Python refuses to write it out.
        return f"[… a number of {value.bit_length():,} bits left out]"
    if isinstance(value, bytes | bytearray):
        return repr(value)
    if (isinstance(value, float) and not math.isfinite(value)) or (
        isinstance(value, Decimal) and not value.is_finite()
    ):
        return str(value)  # JSON has no such number, and null would be a different value.
    return to_json(value)


def _current(text: JsonText) -> Any:
    """With the plan's changes. For a long text, finding out whether there are any would take too long."""
    return str(text) if len(text) <= _LONG_TEXT else vars(text).get("data", text)


def _members(value: Any) -> Iterator[Any]:
    return set.__iter__(value) if isinstance(value, set) and len(value) > _MANY_ITEMS else iter(value)


def _as_dict(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Keys that have become the same text, as 1 and "1" do, are numbered so that no field is lost."""
    fields: dict[str, Any] = {}
    numbers = count(2)
    for key, item in pairs:
        name = key
        while name in fields:
            name = f"{key} ({next(numbers)})"
        fields[name] = item
    return fields


def _gap(amount: int, unit: str) -> str:
    return f"[… {amount:,} {unit} left out]"


def _amount(gap: re.Match[str]) -> int:
    return int(gap[1].replace(",", ""))


def _stands_for(item: Any) -> int:
    """How many entries an entry is: more than one if it marks an earlier gap."""
    gap = _GAP.fullmatch(item) if isinstance(item, str) else None
    return _amount(gap) if gap and gap[2] != "characters" else 1


def _left_out(value: Any) -> str:
    """Stands for a whole collection, and so is one entry of its parent."""
    items = value.values() if isinstance(value, dict) else value
    amount = len(value) if len(value) > _MANY_ITEMS else sum(map(_stands_for, items))
    return f"[… {'an object' if isinstance(value, dict) else 'a list'} of {amount:,} left out]"
