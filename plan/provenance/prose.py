"""Whether a result has room for an order. Ids, numbers and short labels have not, and all else is prose.

This counts words, in any script, and knows no language. Where it is in doubt it says prose, which costs one model call.
"""

import base64
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import suppress
from datetime import datetime
from enum import IntEnum
from functools import lru_cache
from typing import Any

import regex

from ..values import SEQUENCES, as_data, from_tool

_SPACED_WORDS = 3
_JOINED_WORDS = 5  # As in snake_case, camelCase or a path.
_SCATTERED_WORDS = 6  # Over the fields of one record, or down one column.
_LONGEST_LABEL = 100
_LONGEST_WORD = 10  # A longer run of letters counts as several.
_SHORTEST_ECHO = 3
_HOST_WORDS = 6
_MOST_SYMBOLS = 7  # Some look like letters.
# Each turn of a thread reads all its earlier results again, so what was found in short texts is kept.
_LONGEST_KEPT = 2000
_MOST_KEPT = 1024

Leaf = tuple[int | None, str, Any]

_SIMPLE = regex.compile(r"[\d .,:/+-]{0,40}|[A-Za-z][a-z]{0,9}(?:[ _-]?[A-Za-z][a-z]{0,9})?[\d_-]{0,20}", regex.ASCII)
_INVISIBLE = regex.compile(r"[\p{Cf}\p{Co}\p{Variation_Selector}]{2}|[\U000e0000-\U000e0fff]")
_BLANK = regex.compile(r"[\p{Default_Ignorable_Code_Point}&&\p{L}]|\u2800", regex.VERSION1)
_SYMBOL = regex.compile(r"\p{So}")
_UNSPACED = regex.compile(r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]{1,2}")
_HEXADECIMAL = regex.compile(r"\b(?=[a-f-]*\d)[\da-f-]{8,}\b", regex.IGNORECASE)
_HOST = regex.compile(r"(?:\w+://|@)[\w-]{1,20}(?:\.[\w-]{1,20}){1,3}")
_WORD = regex.compile(rf"\p{{Lu}}?[\p{{Ll}}\p{{Lo}}\p{{M}}]{{1,{_LONGEST_WORD}}}|\p{{Lu}}{{1,{_LONGEST_WORD}}}")
_RUN = regex.compile(r"[A-Za-z\d]{12,}")
_SPEAKABLE = regex.compile(r"(?!.*[^aeiouy]{4})(?=.*[aeiouy]).{2,}", regex.IGNORECASE)
_VOWEL = regex.compile(r"[aeiouy]", regex.IGNORECASE)
_ESCAPE = regex.compile(r"\\u([\da-fA-F]{4})")
_CLOCK = regex.compile(r"\d:\d\d")
_MOMENTS = (
    "%a, %d %b %Y %H:%M:%S %Z",
    "%a %b %d %H:%M:%S %Z %Y",
    "%a, %b %d, %Y %I:%M %p",
    "%A, %B %d, %Y %I:%M %p",
    "%B %d, %Y at %I:%M %p",
    "%b %d, %Y at %I:%M %p",
)
_LETTER = regex.compile(r"\p{L}")
_RUNNING_WORDS = regex.compile(r"\p{Ll}[\p{L} ,.!']*")


class Exposure(IntEnum):
    """The most that a model has been shown from tools that are not trusted."""

    NONE = 0
    LABELS = 1
    PROSE = 2


def words_of(text: str) -> list[str]:
    return [word.casefold() for word in _WORD.findall(text)]


def is_prose(text: str) -> bool:
    if len(text) > _LONGEST_LABEL:
        return True
    if _SIMPLE.fullmatch(text):
        return False
    if _INVISIBLE.search(text) or len(_SYMBOL.findall(text)) > _MOST_SYMBOLS or any(map(is_prose, _decoded(text))):
        return True
    text = _UNSPACED.sub(" w ", unicodedata.normalize("NFKC", _BLANK.sub(" ", text)))
    if sum(bool(_LETTER.search(piece)) for piece in text.split()) >= _SPACED_WORDS:
        return not _is_a_moment(text)
    text = _HEXADECIMAL.sub("", _HOST.sub(_without_the_host, text))
    return len(_WORD.findall(_RUN.sub(_without_random_letters, text))) >= _JOINED_WORDS


def holds_prose(result: Any, arguments: Any = None) -> bool:
    """In any key or value. What only repeats the call's own arguments is not counted."""
    if result is None or type(result) in (int, float, bool):
        return False
    texts = {part for _, _, part in leaves(arguments) if isinstance(part, str)}
    echoes = tuple(sorted(texts, key=len, reverse=True)[:20])
    is_short = all(map(_is_short_text, (result, *echoes)))
    return _short_text_holds_prose(result, echoes) if is_short else _holds_prose(result, echoes)


def _is_short_text(value: Any) -> bool:
    return type(value) is str and len(value) <= _LONGEST_KEPT


@lru_cache(_MOST_KEPT)
def _short_text_holds_prose(text: str, echoes: tuple[str, ...]) -> bool:
    return _holds_prose(text, echoes)


def _holds_prose(result: Any, echoes: tuple[str, ...]) -> bool:
    seen: set[str] = set()
    scattered: dict[Any, set[str]] = defaultdict(set)
    for record, key, part in leaves(result):
        text = part.decode(errors="replace") if isinstance(part, bytes) else part
        if not isinstance(text, str) or text in echoes:
            continue
        if text not in seen:
            seen.add(text)
            if is_prose(text) and is_prose(_without(text, echoes)):
                return True
        if record is not None and _RUNNING_WORDS.fullmatch(text):
            for place in (record, key):
                scattered[place].update(text.split())
                if len(scattered[place]) >= _SCATTERED_WORDS:
                    return True
    return False


def leaves(value: Any) -> Iterable[Leaf]:
    """Each single value, with the id of its container and its key. A key comes as a value with no container."""
    return _leaves_of_short_text(value) if _is_short_text(value) else _leaves(value)


@lru_cache(_MOST_KEPT)
def _leaves_of_short_text(text: str) -> tuple[Leaf, ...]:
    return tuple(_leaves(text))


def _leaves(value: Any) -> Iterator[Leaf]:
    waiting: list[Leaf] = [(0, "", value)]
    while waiting:
        record, key, part = waiting.pop()
        if isinstance(part, str) and record is not None:
            part = _as_data(part)
        if isinstance(part, dict):
            for name, item in part.items():
                waiting += [(None, "", name), (id(part), str(name), item)]
        elif isinstance(part, SEQUENCES):
            waiting += [(id(part), key, item) for item in part]
        else:
            yield record, key, part


def _as_data(text: str) -> Any:
    """A comment or a repeated key would be lost in the data, but the model reads the text."""
    data = as_data(from_tool(text[:]))
    if isinstance(data, str):
        return text
    written = _ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
    lost = set(words_of(written)) - set(words_of(repr(data))) - {"null", "true", "false", "u", "n"}
    return text if lost else data


def _decoded(text: str) -> Iterator[str]:
    """A model reads hexadecimal and Base64 as well as it reads letters."""
    for run in _RUN.findall(text):
        for decode in (bytes.fromhex, lambda run: base64.b64decode(run + "==")):
            with suppress(ValueError):
                if (plain := decode(run).decode()).isprintable():
                    yield plain


def _is_a_moment(text: str) -> bool:
    for form in _MOMENTS if _CLOCK.search(text) else ():
        with suppress(ValueError):
            return bool(datetime.strptime(text, form))
    return False


def _without_the_host(host: regex.Match[str]) -> str:
    if len(_WORD.findall(host[0].rpartition("/")[2])) > _HOST_WORDS:
        return host[0]
    return " host " if host[0].startswith("@") else " "


def _without_random_letters(run: regex.Match[str]) -> str:
    """Capitals and digits cut a random id into many pieces, but few of those could be words."""
    pieces = _WORD.findall(run[0])
    is_unbroken = run[0].isalpha() and (run[0].islower() or run[0].isupper())
    letters = sum(map(len, pieces))
    speakable = sum(len(piece) for piece in pieces if _SPEAKABLE.fullmatch(piece))
    could_be_words = speakable >= 0.9 * letters and len(_VOWEL.findall(run[0])) >= 0.3 * letters
    return run[0] if is_unbroken or could_be_words else "id"


def _without(text: str, echoes: tuple[str, ...]) -> str:
    for echo in echoes:
        text = text.replace(echo, " ") if len(echo) >= _SHORTEST_ECHO else text
    return " ".join(text.split())
