"""Cuts a large value down to size, keeping its shape and the parts nearest to the request, and marking each cut."""

import json
import re
from collections.abc import Sequence
from typing import Any

from ..plan.values import as_data, from_tool, to_json
from ..retrieval.text import terms

_PASSAGE = re.compile(r".{60,300}?(?:[.!?]\s|[。\n])|.{1,300}\s|.{1,300}", re.DOTALL)
_SMALLEST_ITEM = 240  # Fewer items that can be read beat many that cannot.
_SMALLEST_FIELD = 40
_MOST_WORDS = 24


def size(value: Any) -> int:
    """Bytes, not characters, because they track tokens in every script."""
    return len((value if isinstance(value, str) else _json(value)).encode(errors="replace"))


def excerpt(value: Any, limit: int, request: str = "") -> Any:
    """JSON data of about `limit` bytes at most."""
    if size(plain := to_json(value)) <= limit:
        return plain
    return _cut(as_data(from_tool(plain)), limit, list(dict.fromkeys(terms(request)))[-_MOST_WORDS:])


def shares(sizes: Sequence[int], total: int) -> list[int]:
    """Divide `total` evenly, except that no part gets more than it needs."""
    given = [0] * len(sizes)
    for done, part in enumerate(sorted(range(len(sizes)), key=sizes.__getitem__)):
        given[part] = max(0, min(sizes[part], total // (len(sizes) - done)))
        total -= given[part]
    return given


def _json(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)


def _cut(value: Any, limit: int, words: list[str], depth: int = 0) -> Any:
    if not isinstance(value, str | list | dict) or size(value) <= limit:
        return value
    if isinstance(value, str):
        return _cut_text(value, limit, words)
    if limit < _SMALLEST_FIELD or depth > 20:
        return f"[… {len(value):,} {'items' if isinstance(value, list) else 'fields'}]"
    is_list = isinstance(value, list)
    entries = [("", item) for item in value] if is_list else list(value.items())
    texts = [f"{key[:200]} {_json(item)}" for key, item in entries]
    floor = _SMALLEST_ITEM if is_list else _SMALLEST_FIELD
    kept = _choose(texts, [min(size(text), floor) + 4 for text in texts], limit - 30, words)
    room = limit - 30 - sum(size(entries[i][0][:200]) + 4 for i in kept)
    parts = [
        (entries[i][0][:200], _cut(entries[i][1], share, words, depth + 1))
        for i, share in zip(kept, shares([size(entries[i][1]) for i in kept], room), strict=True)
    ]
    if left_out := len(entries) - len(kept):
        parts.append(("…", f"[… {left_out:,} of {len(entries):,} {'items' if is_list else 'fields'} left out]"))
    return [item for _, item in parts] if is_list else dict(parts)


def _cut_text(text: str, limit: int, words: list[str]) -> str:
    if limit < 400:
        return text[:limit].encode(errors="replace")[:limit].decode(errors="ignore") + "…"
    passages = _PASSAGE.findall(text)
    parts, position = [], 0
    for index in [*_choose(passages, [size(passage) + 30 for passage in passages], limit, words), len(passages)]:
        if index > position:
            parts.append(f"[… {sum(map(len, passages[position:index])):,} characters left out] ")
        parts += passages[index : (position := index + 1)]
    return "".join(parts).rstrip()


def _choose(texts: list[str], costs: list[int], limit: int, words: list[str]) -> list[int]:
    """The first part, which shows what the rest are, and then those with the request's rarest words."""
    scores = [0.0] * len(texts)
    lowered = [text.lower() for text in texts] if words else []
    for word in words:
        holders = [index for index, text in enumerate(lowered) if word in text]
        for index in holders:
            scores[index] += 1 / len(holders)
    chosen, limit = [0], limit - costs[0]
    for index in sorted(range(1, len(texts)), key=lambda index: -scores[index]):
        if (limit := limit - costs[index]) < 0:
            break
        chosen.append(index)
    return sorted(chosen)
