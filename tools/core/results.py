"""What a tool returned, as the data that plans work on."""

import math
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, fields, is_dataclass
from datetime import date, datetime, time, timedelta, timezone
from decimal import Decimal
from enum import Enum
from fractions import Fraction
from itertools import chain, islice
from numbers import Integral, Real
from typing import Any, NoReturn
from zoneinfo import ZoneInfo

import orjson
from langchain_core.messages import ToolMessage
from pydantic_core import to_jsonable_python

from ...configs.amounts import Amount
from ...configs.links import SERVER_TEXT_KEY, server_text_in
from .errors import ToolError

_UNCHANGED = {type(None), str, bytes, int, float, bool, Decimal, Amount, date, timedelta}
_ONLY_JSON = orjson.OPT_PASSTHROUGH_DATACLASS | orjson.OPT_PASSTHROUGH_DATETIME | orjson.OPT_PASSTHROUGH_SUBCLASS
_FEW = 16
_DEEPEST = 200


class BlockText(str):
    """Text that may be a list: an MCP server sends ["main"] exactly as it sends "main"."""

    def __iter__(self) -> NoReturn:
        raise TypeError(
            "This result is one text, not a list, so its items would be single letters. "
            "Use .splitlines() for its lines, or a slice such as [:] for its letters."
        )

    def __getitem__(self, key: Any) -> str:
        return self.__iter__() if isinstance(key, int) else super().__getitem__(key)


@dataclass(frozen=True)
class ToolResult:
    value: Any
    artifact: Any = None


def read_result(name: str, message: Any, returned: Any) -> ToolResult:
    """`message` is LangChain's output, in which data has become text; `returned` is the tool's own value."""
    if not isinstance(message, ToolMessage):
        return ToolResult(to_data(message))
    if message.status == "error":
        raise ToolError(message.text or f"{name} failed.")
    artifact = message.artifact
    if isinstance(artifact, dict) and artifact.get("structured_content") is not None:
        return ToolResult(to_data(artifact["structured_content"]), artifact)
    content: Any = message.content if isinstance(returned, ToolMessage) else returned
    if isinstance(content, list) and content and all(map(_is_text_block, content)):
        content = "\n".join(block["text"] for block in content)
    if isinstance(content, dict) and server_text_in(artifact):
        content = {key: item for key, item in content.items() if key != SERVER_TEXT_KEY}
    return ToolResult(to_data(content), artifact)


def to_data(value: Any) -> Any:
    """A copy that the tool cannot change later. Numbers, bytes, dates, tuples, sets and keys keep their types."""
    try:
        return _data(value, 0)
    except (ValueError, OverflowError, RecursionError) as error:
        raise ToolError(f"The result is not data: {error}.") from None


def _data(value: Any, depth: int) -> Any:
    if type(value) in _UNCHANGED:
        return value
    if (depth := depth + 1) > _DEEPEST:
        raise ValueError("it contains itself, or is nested too deeply")
    match value:
        case Enum():
            return _data(value.value, depth)
        case float() | Fraction():
            return float(value)
        case Decimal():
            return Decimal(value)
        case bytes() | bytearray() | memoryview():
            return bytes(value)
        case dict() if len(value) < _FEW:
            return _fields(value.items(), depth)
        case dict():
            parts = (dict(pairs) for pairs in _batches(value.items()))
            return dict(chain.from_iterable((_plain(part) or _fields(part.items(), depth)).items() for part in parts))
        case list() | tuple():
            items = _items(value, depth)
            return tuple(items) if isinstance(value, tuple) and not hasattr(value, "_fields") else items
        case set() | frozenset():
            members = [_member(item, depth) for item in value]
            try:
                return set(members)
            except TypeError:  # Frozen models have become dicts.
                return members
        case date() | time() | timedelta():
            return _moment(value)
    return _from_object(value, depth)


def _items(items: Sequence[Any], depth: int) -> list[Any]:
    if len(items) < _FEW:
        return [_data(item, depth) for item in items]
    copies = (_flat_rows(part) or _plain(part) or [_data(item, depth) for item in part] for part in _batches(items))
    return list(chain.from_iterable(copies))


def _flat_rows(rows: list[Any]) -> list[Any] | None:
    """A copy that shares its cells, if the rows are dicts of values that nothing can change."""
    if set(map(type, rows)) != {dict} or not _UNCHANGED.issuperset(map(type, set().union(*rows))):
        return None
    cells = chain.from_iterable(map(dict.values, rows))
    return list(map(dict.copy, rows)) if _UNCHANGED.issuperset(map(type, cells)) else None


def _fields(pairs: Iterable[tuple[Any, Any]], depth: int) -> dict[Any, Any]:
    return {key if type(key) is str else _key(key, depth): _data(item, depth) for key, item in pairs}


def _batches(items: Iterable[Any]) -> Iterator[list[Any]]:
    """So that one odd row slows only its own batch, and other threads get their turn."""
    rest = iter(items)
    return iter(lambda: list(islice(rest, 1000)), [])


def _plain(value: Any) -> Any:
    """A copy, if the value is nothing but JSON data."""
    try:
        copy = orjson.loads(orjson.dumps(value, option=_ONLY_JSON))
    except (TypeError, ValueError):
        return None
    return copy if copy == value else None


def _member(value: Any, depth: int) -> Any:
    """As `_data`, but tuples and frozen sets stay hashable."""
    if isinstance(value, tuple | frozenset):
        return (tuple if isinstance(value, tuple) else frozenset)(_key(item, depth + 1) for item in value)
    return _data(value, depth)


def _key(value: Any, depth: int) -> Any:
    return str(value) if isinstance(key := _member(value, depth), list | dict | set) else key


def _moment(value: date | time | timedelta) -> Any:
    """The standard library's own type and zone, whichever library made it."""
    if value != value:  # pandas' NaT.
        return None
    if isinstance(value, timedelta):
        return timedelta.__add__(timedelta(), value)
    if not isinstance(value, datetime | time):
        return date(value.year, value.month, value.day)
    zone, offset = value.tzinfo, value.utcoffset()
    if type(zone) not in (ZoneInfo, timezone):
        zone = None if offset is None else timezone(offset)
    clock = time(value.hour, value.minute, value.second, value.microsecond, zone, fold=value.fold)
    return datetime.combine(value, clock) if isinstance(value, datetime) else clock


def _from_object(value: Any, depth: int) -> Any:
    if isinstance(value, Real) and not isinstance(value, Integral):
        return _data(float(value), depth)
    if isinstance(value, type):
        return str(value)
    if serializer := getattr(type(value), "__pydantic_serializer__", None):
        shown = to_jsonable_python(value, bytes_mode="base64", fallback=_unknown)
        try:
            return _with_types(shown, serializer.to_python(value, by_alias=True, warnings=False), depth)
        except TypeError:  # Pydantic cannot make a set of models into a set of dicts.
            return _data(shown, depth)
    if is_dataclass(value):
        return _fields(((field.name, getattr(value, field.name)) for field in fields(value)), depth)
    if isinstance(value, deque | Iterator):
        return _items(list(value), depth)
    parts: list[Any] = []  # What pydantic does not know is taken apart here, so that its contents keep their types.
    shown = to_jsonable_python(value, bytes_mode="base64", fallback=lambda unknown: parts.append(_unknown(unknown)))
    return _data(parts[0], depth) if parts else str.__str__(shown) if isinstance(shown, str) else shown


def _with_types(shown: Any, held: Any, depth: int) -> Any:
    """A model's JSON with the types put back, except where the model hides or rewrites a value in its JSON."""
    if isinstance(shown, dict) and isinstance(held, dict) and len(shown) == len(held):
        pairs = zip(shown.values(), held.items(), strict=True)
        return {_key(key, depth): _with_types(part, item, depth) for part, (key, item) in pairs}
    if isinstance(shown, list) and isinstance(held, list | tuple | deque) and len(shown) == len(held):
        items = [_with_types(part, item, depth) for part, item in zip(shown, held, strict=True)]
        return tuple(items) if type(held) is tuple else items
    if isinstance(shown, list) and isinstance(held, set | frozenset) and len(shown) == len(held):
        return _data(held, depth)
    if isinstance(held, Decimal | date | time | timedelta) and shown == to_jsonable_python(held):
        return _data(held, depth)
    is_lost_in_json = isinstance(held, Fraction | bytes) or (isinstance(held, float) and not math.isfinite(held))
    return _data(held if is_lost_in_json else shown, depth)


def _unknown(value: Any) -> Any:
    if hasattr(value, "tolist"):  # NumPy's arrays and scalars.
        return value.tolist()
    if hasattr(value, "keys") and hasattr(value, "__getitem__"):  # Mappings, database rows and data frames.
        return dict(value)
    if hasattr(value, "__fields__"):  # Pydantic 1.
        return value.dict()
    return list(value) if hasattr(value, "__iter__") else str(value)


def _is_text_block(item: Any) -> bool:
    """Rows of data can have a `type` and a `text` too, but they have other keys as well."""
    return (
        isinstance(item, dict)
        and item.get("type") == "text"
        and isinstance(item.get("text"), str)
        and item.keys() <= {"type", "text", "id", "annotations", "index", "extras"}
    )
