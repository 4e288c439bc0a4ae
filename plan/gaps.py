"""A row's later write is shown for approval before all its arguments are known. What is missing is a gap."""

from collections.abc import Callable, Container
from typing import Any

from .values import UNKNOWN, NotYet, Opaque, to_json

Path = list[str | int]


class Unfinished(dict[str, Any]):
    """Arguments of which some are not known yet."""


def with_gaps(value: Any, path: Path, gaps: list[Path], name: Callable[[Path], str], changing: Container[int]) -> Any:
    """As JSON, with a name in the place of each unknown part. `gaps` gets their paths."""
    try:
        if value is UNKNOWN or id(value) in changing or isinstance(value, Opaque):
            raise NotYet
        if isinstance(value, dict):
            return {str(key): with_gaps(item, [*path, str(key)], gaps, name, changing) for key, item in value.items()}
        if isinstance(value, list | tuple):
            return [with_gaps(item, [*path, place], gaps, name, changing) for place, item in enumerate(value)]
        return to_json(value)
    except NotYet:
        gaps.append(path)
        return name(path)


def fills(given: Any, shown: Any, gaps: list[Path], path: Path) -> bool:
    """Whether these arguments, as JSON, differ from those that were shown only in the gaps."""
    if path in gaps:
        return True
    if isinstance(shown, dict) and isinstance(given, dict) and given.keys() == shown.keys():
        return all(fills(given[key], item, gaps, [*path, key]) for key, item in shown.items())
    if isinstance(shown, list) and isinstance(given, list) and len(given) == len(shown):
        return all(fills(given[place], item, gaps, [*path, place]) for place, item in enumerate(shown))
    return repr(given) == repr(shown)
