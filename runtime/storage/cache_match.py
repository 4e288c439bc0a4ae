"""Whether a request is an earlier one with other values. A wrong hit is worse than a miss, so every doubt is a miss."""

import calendar
import re
from collections.abc import Iterator, Mapping
from itertools import islice

from ...plan.check.parameters import Value

_LONGEST_VALUE = 200
_NUMBER = re.compile(r"-?\d{1,15}(\.\d{1,15})?")
_IDENTIFIER = re.compile(r"(?=\S*[\d/@_])[\w./@:#+-]*\w")
# Inside a sentence, "Paris and Rome" and "Paris on Monday" are each more than a name.
_INSIDE_NAMES = {"of", "the", "de", "van", "von", "&", "-"}
# A list's commas show where an item ends, so there only a second name or a time is in doubt.
_MORE_THAN_AN_ITEM = re.compile(
    rf",|\b(and|or|but) (?!the )| [a-z]+ (\d|({'|'.join([*calendar.day_name, *calendar.month_name[1:]])})\b)"
)
_NEGATION = re.compile(r"(?i)\b(not|never|except|excluding|without|unless|neither|nor|only)\b|n['’]t\b|\bnon-")
_MARKED_ENDS = {("\n", "\n"), ("\n", ""), ('"', '"'), ("“", "”"), ("`", "`")}


def kind_of(value: Value, before: str = "\n", after: str = "\n") -> str | None:
    """Only numbers, identifiers and proper names can vary. Any other word may change what is asked."""
    text = str(value)
    if not isinstance(value, str) or _NUMBER.fullmatch(text):
        return "number"
    if _IDENTIFIER.fullmatch(text):
        return "name" if text[0].isupper() else "identifier " + "".join(dict.fromkeys(re.findall(r"[/@:#-]", text)))
    words = text.split(" ")
    named = [bool(re.match(r"\d", word) or word[:1].isupper()) for word in (word.lstrip("#'(") for word in words)]
    if (before[-1:], after[:1]) in _MARKED_ENDS:
        is_one = True
    elif ", " in (before, after):
        is_one = not _MORE_THAN_AN_ITEM.search(text)
    else:
        is_one = "," not in text and all(n or word in _INSIDE_NAMES for n, word in zip(named, words, strict=True))
    is_name = named[0] and named[-1] and is_one
    return "name" if is_name and not re.search(r"[;?\n]", text) and not _NEGATION.search(text) else None


def read_values(parts: list[str], old: Mapping[str, Value], request: str) -> dict[str, Value] | None:
    """The request's values, if it has the same words around them and can be split in just one way."""
    if not (request.startswith(parts[0]) and request.endswith(parts[-1])):
        return None
    splits = list(islice(_splits(parts[1:], request[len(parts[0]) :], iter(range(2000))), 2))
    if len(splits) != 1:
        return None
    values: dict[str, Value] = {}
    for before, name, after, text in zip(parts[:-1:2], parts[1::2], parts[2::2], splits[0], strict=True):
        kind = kind_of(text, before, after)
        if kind is None or kind != kind_of(old[name]):
            return None
        value = text if isinstance(old[name], str) else float(text) if "." in text else int(text)
        if values.setdefault(name, value) != value:
            return None
    return values if len(set(values.values())) == len(values) else None


def _splits(parts: list[str], text: str, tries: Iterator[int]) -> Iterator[list[str]]:
    if not parts:
        yield from [[]] if not text else []
        return
    for end in range(1, min(len(text), _LONGEST_VALUE) + 1):
        if text.startswith(parts[1], end):
            if next(tries, None) is None:
                yield from ([], [])  # Too many ways to try counts as more than one.
                return
            yield from ([text[:end], *rest] for rest in _splits(parts[2:], text[end + len(parts[1]) :], tries))
