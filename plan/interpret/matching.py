"""The patterns of a `match` statement."""

import ast
from collections import deque
from collections.abc import Callable
from typing import Any

from ..values import known
from .forms import is_instance
from .methods import field


def matches(pattern: ast.pattern, value: Any, names: dict[str, Any], evaluate: Callable[[ast.expr], Any]) -> bool:
    """What the pattern captures is put in `names`."""

    def fits(part: ast.pattern | None, item: Any) -> bool:
        return part is None or matches(part, item, names, evaluate)

    data = known(value)
    match pattern:
        case ast.MatchValue():
            return value == evaluate(pattern.value)
        case ast.MatchSingleton():
            return value is pattern.value
        case ast.MatchOr():
            return any(fits(part, value) for part in pattern.patterns)
        case ast.MatchAs() | ast.MatchStar() if fits(getattr(pattern, "pattern", None), value):
            names |= {pattern.name: value} if pattern.name else {}
            return True
        case ast.MatchSequence(patterns=parts) if isinstance(data, list | tuple | range | deque):
            items: list[Any] = list(data)
            for place, part in enumerate(parts):
                if isinstance(part, ast.MatchStar) and len(items) >= len(parts) - 1:
                    end = place + len(items) - len(parts) + 1
                    items[place:end] = [items[place:end]]
            return len(items) == len(parts) and all(map(fits, parts, items))
        case ast.MatchMapping() if isinstance(data, dict):
            keys = [evaluate(key) for key in pattern.keys]
            names |= {pattern.rest: {key: data[key] for key in data if key not in keys}} if pattern.rest else {}
            return all(key in data and fits(part, data[key]) for key, part in zip(keys, pattern.patterns, strict=True))
        case ast.MatchClass() if is_instance(value, evaluate(pattern.cls)):
            parts = zip(pattern.kwd_attrs, pattern.kwd_patterns, strict=True)
            is_same = all(fits(part, value) for part in pattern.patterns)
            return is_same and all(fits(part, field(value, name)) for name, part in parts)
    return False
