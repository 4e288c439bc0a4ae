"""Finds the parts of a large value that hold a request's words, at about the speed of copying it."""

import re
from collections import Counter
from collections.abc import Callable
from typing import Any

import orjson

from ..retrieval.text import terms

_MOST_WORDS = 24
_BLOCK = 256
# Past the first megabyte, only a few words that have been rare so far are looked for.
_READ_CLOSELY, _FEW_WORDS, _COMMON = 1_000_000, 4, 50


def search_words(request: str) -> list[bytes]:
    """Names and figures first, and then the longest words."""
    request = request[-4000:]
    names = set(terms(" ".join(re.findall(r"(?<=[^.?!]\s)[A-Z]\w+|\w*\d\w*", request))))
    stems = list(dict.fromkeys(terms(request)))[-_MOST_WORDS:]
    stems.sort(key=lambda stem: (stem not in names, -len(stem)))
    # The stem of "city" is "citi", and bytes.lower() knows only ASCII.
    words = (stem.removesuffix("i") if len(stem) > 3 else stem for stem in stems)
    return list(dict.fromkeys(as_bytes(form) for word in words for form in (word, word.capitalize())))


def as_bytes(value: Any) -> bytes:
    if isinstance(value, str):
        return value.encode(errors="replace").lower()
    try:
        return orjson.dumps(value, default=str).lower()
    except TypeError:  # Keys that are not text, for one.
        return as_bytes(_with_any_keys(value))


def nearest(total: int, read: Callable[[int, int], bytes], words: list[bytes]) -> list[int]:
    """The parts that hold any of the words, those with the rarest first. `read(start, stop)` gives a run of parts."""
    held: dict[int, list[bytes]] = {}
    counts: Counter[bytes] = Counter()
    sought, scanned = words, 0
    for start in range(0, total, _BLOCK):
        if scanned > _READ_CLOSELY:
            sought = [word for word in words if counts[word] < _COMMON][:_FEW_WORDS]
        if not sought:
            break
        block = read(start, stop := min(start + _BLOCK, total))
        scanned += len(block)
        if any(word in block for word in sought):
            present = [word for word in words if word in block]
            for index in range(start, stop):
                part = read(index, index + 1)
                if found := [word for word in present if word in part]:
                    held[index] = found
                    counts.update(found)
    return sorted(held, key=lambda index: -sum(1 / counts[word] for word in held[index]))


def _with_any_keys(value: Any) -> str:
    try:
        return orjson.dumps(value, default=str, option=orjson.OPT_NON_STR_KEYS).decode()
    except TypeError:
        pass
    try:
        return repr(value)
    except (ValueError, RecursionError):  # A huge number or a deep nest, which holds no word worth finding.
        return ""
