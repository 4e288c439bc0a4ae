"""The `re` module of plans. It runs on the `regex` library, which can be stopped at a time limit."""

import math
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from ..errors import LimitError, RefusedError
from .limits import Meter
from .regex_dialect import as_regex, is_plain_text

_FLAG_NAMES = ["A", "ASCII", "I", "IGNORECASE", "M", "MULTILINE", "S", "DOTALL", "X", "VERBOSE", "U", "UNICODE"]
FLAGS = {name: int(getattr(re, name)) for name in _FLAG_NAMES}
# Each function's arguments after the pattern, up to the flags.
SEARCHES = {"search": 1, "match": 1, "fullmatch": 1, "findall": 1, "finditer": 1, "split": 2, "sub": 3, "subn": 3}
_SECONDS = 1
_SECONDS_PER_MB = 0.2
_MOST_REPEATS = 100_000  # A counted repeat is written out when the pattern is compiled.


@dataclass(frozen=True)
class Pattern:
    pattern: str
    flags: int = 0


def compiled(pattern: str | Pattern, flags: int = 0) -> Pattern:
    if isinstance(pattern, Pattern):
        return pattern
    if isinstance(pattern, bytes):
        raise RefusedError("A plan's patterns are text. Use decode() on the bytes first.")
    counts = [(end, int(digits)) for end, digits in re.findall(r"(\)\s*)?\{\s*(\d+)", pattern)]
    nested = math.prod(max(1, count) for end, count in counts if end)
    if nested * (1 + sum(count for end, count in counts if not end)) + len(pattern) > _MOST_REPEATS:
        raise LimitError(f"The pattern is longer than {_MOST_REPEATS:,} items with its repeats (max_work). Use + or *.")
    checked = re.compile(str(pattern), flags & sum(set(FLAGS.values())))  # So that what `re` refuses is refused.
    return Pattern(checked.pattern, checked.flags)


def by_module(name: str, meter: Meter, pattern: str | Pattern, *args: Any, flags: int = 0, **named: Any) -> Any:
    pattern = compiled(pattern, *args[SEARCHES[name] :] or [flags])
    return by_pattern(name, meter, pattern, *args[: SEARCHES[name]], **named)


def by_pattern(name: str, meter: Meter, pattern: Pattern, *args: Any, **named: Any) -> Any:
    size = sum(len(part) for part in (*args, *named.values()) if isinstance(part, str))
    if name in ("sub", "subn"):
        first, args = (args[0], args[1:]) if args else (named.pop("repl"), args)
        args = (partial(_replacement, meter, first), *args)
    try:
        is_plain = all(is_plain_text(part) for part in (*args, *named.values()) if isinstance(part, str))
        search = getattr(as_regex(pattern.pattern, pattern.flags, is_plain), name)
        found = search(*args, **named, timeout=_SECONDS + _SECONDS_PER_MB * size / 10**6)
        found = meter.collect(found) if name == "finditer" else found
    except TimeoutError:
        raise LimitError("The pattern takes too long to match (max_work). Avoid repeats inside repeats.") from None
    return iter(found) if name == "finditer" else found


def _replacement(meter: Meter, given: str | Callable[[Any], str], found: Any) -> str:
    if isinstance(given, str):
        meter.reserve(given.count("\\") * len(found[0]))
    return meter.admit(found.expand(given) if isinstance(given, str) else given(found))
