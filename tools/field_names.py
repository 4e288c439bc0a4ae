"""Which keys of a result may be shown in a prompt, and which of those in another conversation's.

`{"ann": 3}` looks like a record however often it is seen, also in a list. So only a key that is made of words known
beforehand leaves its conversation: it can hold no name and no sentence that a result supplied.
"""

import re
from collections.abc import Collection
from itertools import islice
from typing import Any

from .spec import ToolSpec


def _stem(word: str) -> str:
    return re.sub(r"ie$", "y", word.lower().removesuffix("s"))


def _stems(text: str) -> frozenset[str]:
    return frozenset(map(_stem, _WORD.findall(text)))


_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])|[0-9]+")
_NAME = re.compile(r"[_@$]{0,2}[A-Za-z][A-Za-z0-9]*(?:[_ -][A-Za-z0-9]+)*")
# Nearly every record has a key that ends in one of these, and hardly any person, tag or table is called so.
_ANCHORS = _stems(
    "amount at content count currency cursor data date description detail email id item key login message name path "
    "price quantity result sha status text timestamp title total type unit uri url uuid value"
)
# No given names, nothing that says something about a person, and no words with which to give an order.
_FIELD_WORDS = _ANCHORS | _stems(
    "account active added additions address addresses admin api archived assignee association attachment attributes "
    "author available avatar balance base body branch by category changed channel children city closed code color "
    "column comment commit committer company completed completion cost country created creator current customer day "
    "default deletions destination diff display distance domain draft due duration edges enabled end entry "
    "event expires extension field file filename first folder followers following forks format from full group has "
    "hash head headers height home host hour href html humidity image incomplete index info is issue kind label "
    "language last lat latitude length level license limit line link list lng location lock locked lon longitude "
    "maximum member merged meta metadata method milestone mime minimum minute mode modified month more next "
    "node note num number object offset open order organization origin owner page parent patch payload per percent "
    "permalink phone position postal prev priority private product profile project properties public published pull "
    "pushed query rank rate rating reactions reason record ref region repo repository request resource response role "
    "row score second sender site size sku slug snippet source speed stargazers start started state street subject "
    "success summary symbol tag target task team temperature thread time timezone token topic ts updated user "
    "username version visibility watchers web weight width year zip zone ok"
)
_MOST_ARGUMENTS = 500


def is_showable(key: Any) -> bool:
    """Whether the key is a short name, with no room for a sentence, markup or an identifier's digits."""
    if not isinstance(key, str) or len(key) > 32 or not _NAME.fullmatch(key):
        return False
    words = _WORD.findall(key)
    if len(words) > 4 or any(len(word) > (3 if word.isdigit() else 14) for word in words):
        return False
    return len(words) <= 2 or sum(_stem(word) not in _FIELD_WORDS for word in words) <= 1


def is_anchor(key: str) -> bool:
    return _stem(_WORD.findall(key)[-1]) in _ANCHORS


def prominence(key: str) -> tuple[int, bool, bool, str]:
    """Sorts the likeliest fields first. A result's own order is never used: it could spell a sentence."""
    return len(_WORD.findall(key)), not is_anchor(key), not _stems(key) <= _FIELD_WORDS, key


def own_fields(keys: Collection[Any]) -> list[str]:
    """The keys of one object to show where it was seen. None, if it is a map."""
    fields = [key for key in keys if is_showable(key)]
    return fields if 2 * len(fields) >= len(keys) else []


class SharedFields:
    """Picks the keys of one call's result that other conversations may see."""

    def __init__(self, spec: ToolSpec, args: dict[str, Any]) -> None:
        self._named = _stems(" ".join([spec.name, *spec.aliases.values()]))
        self._known = self._named | _FIELD_WORDS
        self._described = self._known | _stems(spec.description[:5000])
        self._given = _given_words(args)

    def __call__(self, keys: Collection[Any]) -> list[str]:
        """None, unless the object is evidently a record."""
        # A key that the caller supplied is their data, or their choice of columns.
        names = [key for key in keys if is_showable(key) and key.lower() not in self._given]
        names = [key for key in names if len(_WORD.findall(key)) <= 3 and not re.search(r"[0-9 ]", key)]
        known = [key for key in names if _stems(key) <= self._known]
        if 2 * len(known) <= len(keys) or not any(is_anchor(key) or _stems(key) <= self._named for key in known):
            return []
        # A description may give examples of data, so its words are no evidence that this is a record.
        return [key for key in names if _stems(key) <= self._described]


def _given_words(args: dict[str, Any]) -> set[str]:
    found: set[str] = set()
    values = list(args.values())
    for value in islice(values, _MOST_ARGUMENTS):  # It grows as it is read.
        if isinstance(value, str):
            found.update(re.findall(r"[\w-]+", value[:5000].lower()))
        elif isinstance(value, dict):
            values += [part for pair in islice(value.items(), _MOST_ARGUMENTS) for part in pair]
        elif isinstance(value, list | tuple | set):
            values += islice(value, _MOST_ARGUMENTS)
    return found
