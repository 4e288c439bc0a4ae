"""Variables are stored one by one, but two may hold the same list or dict. A later plan finds them sharing it still."""

from collections import Counter, deque
from collections.abc import Iterator, Mapping
from itertools import count
from typing import Any

Marks = dict[str, int]
"""The shared containers of one variable: each one's place in a walk of it, and a number that stands for it."""
_CHANGEABLE = list | dict | set | deque
_CONTAINERS = _CHANGEABLE | tuple


def shared_parts(variables: Mapping[str, Any]) -> dict[str, Marks]:
    """Only for the variables that share something, with another or within themselves."""
    found = {name: list(map(id, _changeable_parts(value))) for name, value in variables.items()}
    uses = Counter(part for parts in found.values() for part in parts)
    numbers = {part: number for number, part in enumerate(part for part, times in uses.items() if times > 1)}
    marks = {
        name: {str(place): numbers[part] for place, part in enumerate(parts) if part in numbers}
        for name, parts in found.items()
    }
    return {name: own for name, own in marks.items() if own}


def with_shared_parts(value: Any, marks: Marks, shared: dict[int, Any]) -> Any:
    """A variable that has just been loaded. `shared` has the containers of those that were loaded before it."""
    places = count()

    def linked(part: Any) -> Any:
        if not isinstance(part, _CONTAINERS):
            return part
        if isinstance(part, tuple):
            return tuple(map(linked, part))
        number = marks.get(str(next(places)))
        if not isinstance(part, set):
            for key in list(part) if isinstance(part, dict) else range(len(part)):
                part[key] = linked(part[key])
        return part if number is None else shared.setdefault(number, part)

    return linked(value)


def _changeable_parts(value: Any) -> Iterator[Any]:
    if isinstance(value, _CHANGEABLE):
        yield value
    if isinstance(value, list | dict | deque | tuple):
        for item in value.values() if isinstance(value, dict) else value:
            if isinstance(item, _CONTAINERS):
                yield from _changeable_parts(item)
