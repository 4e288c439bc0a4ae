"""The built-ins that the interpreter runs itself, because they are lazy, take functions or speak to the run."""

import ast
import functools
import itertools
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime, tzinfo
from decimal import Decimal
from typing import Any

from ..errors import PlanError, RefusedError
from ..values import LocalTime, NotYet, Opaque, as_data, data_of, known, shape
from . import operators
from .builtins import Builtin, class_of
from .each import Each
from .iteration import END, Iteration
from .methods import field
from .paging import MAX_PAGES, Paging
from .scopes import MISSING, Frame, Generator, Partial, Scope, Stream

_SEARCHED_AHEAD = 256


def _template(text: str) -> Any:
    return ast.parse(text, mode="eval").body


_MAP = _template("(function(item) for item in items)")
_STARMAP = _template("(function(*item) for item in items)")
_CHAIN = _template("(item for part in items for item in part)")
_FILTER = _template("(item for item in items if function(item))")


@dataclass
class Call:
    run: Iteration
    frame: Frame

    def once(self, key: str, work: Callable[[], Any]) -> Any:
        return self.run.look.once(self.frame, key, work)

    def items(self, value: Any, key: str = "given") -> list[Any]:
        return self.run.items(value, self.frame, key)

    def lazily(self, node: Any, function: Any, items: Any) -> Generator:
        scope = Scope(Scope(names={"function": _as_function(function)}), frozenset(["item", "part"]))
        return Generator(node, scope, self.frame.path, [(self.run.stream(items), 0)], True)

    def keys(self, function: Any, items: list[Any]) -> list[Any]:
        """All are worked out before any is used, so calls among them overlap."""
        if function is not None:
            items = self.items(self.once("keys", lambda: self.lazily(_MAP, function, items)), "keys")
        self.run.meter.read(items)
        return items


def _as_function(given: Any) -> Any:
    """A field's name stands for the function that gets it."""
    if isinstance(given, str):
        return Builtin("field", lambda item: as_data(item).get(given), "items")
    return Builtin("same", lambda item: item, "items") if given is None else given


def sort(call: Call, items: Any, key: Any = None, reverse: bool = False) -> list[Any]:
    items = call.items(items)
    if isinstance(key, Partial) and key.name == "cmp_to_key":
        compare = call.run.replayed(call.frame, "cmp", lambda turn, pair: call.run.call(key.function, pair, {}, turn))
        return sorted(items, key=functools.cmp_to_key(compare), reverse=reverse)
    order = sorted(range(len(items)), key=call.keys(key, items).__getitem__, reverse=known(reverse))
    return call.run.meter.admit([items[position] for position in order])


def _extreme(choose: Callable[..., Any], call: Call, *given: Any, key: Any = None, default: Any = MISSING) -> Any:
    items = call.items(given[0]) if len(given) == 1 else list(given)
    if not items and default is not MISSING:
        return default
    return items[choose(range(len(items)), key=call.keys(key, items).__getitem__)]


def _group_by(call: Call, items: Any, key: Any) -> dict[Any, list[Any]]:
    groups: dict[Any, list[Any]] = {}
    for item, group in zip(items := call.items(items), call.keys(key, items), strict=True):
        groups.setdefault(group, []).append(item)
    return groups


def _search(wanted: bool, call: Call, items: Any) -> bool:
    """`any` and `all` stop early, as in Python. Only declared reads are started past an item that is not known."""
    run = call.run
    source = call.once("source", lambda: call.run.stream(items))
    turns = run.turns(call.frame, "search")
    try:
        while (item := run.pull(source, next(turns))) is not END:
            run.look.require_unchanged(item)
            if bool(known(item)) is wanted:
                return wanted
    except NotYet:
        if isinstance(source, Generator):
            with run.look.searching_ahead():
                for turn in itertools.islice(turns, _SEARCHED_AHEAD if source.loops else 0):
                    with suppress(NotYet, Exception):
                        run.pull(source, turn.guarded())
            run.look.skip(source.scope, source.node)
        raise
    return not wanted


def _equalities(call: Call, wanted: Any, items: Any) -> Generator:
    equals = Builtin("equals", lambda item: operators.compare(call.run.meter, ast.Eq, wanted, item), "text")
    return call.once("equalities", lambda: call.lazily(_MAP, equals, items))


def _next(call: Call, items: Any, default: Any = MISSING) -> Any:
    if (item := call.run.pull(call.once("source", lambda: call.run.stream(items)), call.frame)) is not END:
        return item
    if default is MISSING:
        raise PlanError("next() found nothing. Give it a default, as in next(items, None).", StopIteration())
    return default


def _reversed(call: Call, items: Any) -> Stream:
    items = known(items) if isinstance(known(items), list | range) else call.items(items)
    places = range(len(items))[::-1]
    return Stream(lambda position: items[places[position]], items)


def _zip(call: Call, *columns: Any, strict: bool = False) -> Stream:
    return Stream(().__getitem__, parts=tuple(map(call.run.stream, columns)), is_strict=strict)


def _count(call: Call, start: Any = 0, step: Any = 1) -> Stream:
    if isinstance(known(start), float | Decimal) or isinstance(known(step), float | Decimal):
        raise RefusedError("A plan counts only in whole numbers. Multiply each by the step.")
    if not (isinstance(start, int) and isinstance(step, int)):
        raise TypeError("Counting takes numbers.")
    return Stream(lambda position: start + position * step, is_endless=True)


def _cycle(call: Call, items: Any) -> Stream:
    items = call.items(items)
    return Stream(lambda position: items[position % len(items) if items else 0], is_endless=True)


def _repeat(call: Call, item: Any, times: int | None = None) -> Stream:
    turns = range(10**15 if times is None else times)
    return Stream(lambda position: (item, turns[position])[0], is_endless=times is None)


def _accumulate(call: Call, items: Any, func: Any = None, *, initial: Any = None) -> Stream:
    run = call.run

    def combine(turn: Frame, pair: list[Any]) -> Any:
        return run.call(func, pair, {}, turn) if func else operators.binary(run.meter, ast.Add, *pair)

    with run.eagerly("accumulate()"):
        totals = itertools.accumulate(call.items(items), run.replayed(call.frame, "sum", combine), initial=initial)
        return Stream(list(totals).__getitem__)


def _map(call: Call, function: Any, *columns: Any) -> Generator:
    if len(columns) == 1:
        return call.lazily(_MAP, function, columns[0])
    return call.lazily(_STARMAP, function, _zip(call, *columns))


def _getter(get: Callable[[Any, Any], Any], call: Call, *keys: Any) -> Builtin:
    call.run.meter.read(keys)
    return Builtin("getter", lambda v: get(v, keys[0]) if len(keys) == 1 else tuple(get(v, k) for k in keys), "items")


def _defaultdict(call: Call, factory: Any = None, *given: Any, **named: Any) -> dict[Any, Any]:
    call.run.meter.read(given := tuple(call.run.settled(known(part), call.frame, "given") for part in given))
    made = defaultdict(None, *given, **named)
    made.default_factory = known(factory)  # The interpreter calls it, before Python could.
    return made


def classes(given: Any) -> tuple[type, ...]:
    if isinstance(given, tuple):
        return tuple(kind for part in given for kind in classes(part))
    if known(given) is None:
        return (type(None),)
    if not (isinstance(given, Builtin) and given.kind):
        raise TypeError(f"A value shaped {shape(given)} is not a type.")
    return (given.kind,)


def is_instance(value: Any, kinds: Any) -> bool:
    return isinstance(known(value), classes(kinds))


def _now(call: Call, tz: tzinfo | None = None) -> datetime:
    now = call.run.moment(is_exact=True)
    return now.astimezone(tz) if known(tz) else LocalTime.combine(now.date(), now.time())


def _each(call: Call, rows: Any, function: Any, key: Any = None) -> list[dict[str, Any]]:
    if not isinstance(known(function), Opaque):
        raise RefusedError('Write it as each(rows, function, key="id"), where the function takes one row.')
    keys_of = None if key is None else functools.partial(call.keys, key)
    return Each(call.run, call.frame, function).outcomes(data_of(rows), keys_of)


def _paginate(
    call: Call, fetch: Any, items: Any = None, cursor: Any = None, start: Any = MISSING, max_pages: Any = MAX_PAGES
) -> list[Any]:
    return Paging(
        run=call.run,
        frame=call.frame,
        fetch=fetch,
        items=_as_function(items),
        cursor=cursor and _as_function(cursor),
        start=start,
        max_pages=max_pages,
        has_items_function=isinstance(items, Opaque),
    ).all_items()


def _reply_links(call: Call, result: Any) -> dict[str, str]:
    known(result)
    return call.run.links.of(result)


def _data(call: Call, values: tuple[Any, ...]) -> list[Any]:
    settled = [call.run.settled(value, call.frame, str(place)) for place, value in enumerate(values)]
    call.run.meter.read(*settled)
    call.run.meter.size(settled, data_only=True)
    return settled


def _print(call: Call, *values: Any, sep: str = " ", end: str = "\n", flush: bool = False) -> None:
    call.run.meter.read(sep, end)
    call.run.meter.reserve(len(values) * len(sep))
    call.run.print(call.run.meter.admit(sep.join(map(str, _data(call, values))) + end))


def _ending(kind: str, call: Call, *values: Any, **named: Any) -> None:
    call.run.end(kind, lambda: _data(call, (*values, *named.values())))


FORMS: dict[str, Callable[..., Any]] = {
    **{kind: functools.partial(_ending, kind) for kind in ("answer", "join", "find_tools")},
    "accumulate": _accumulate,
    "again": lambda call, result: result,
    "all": functools.partial(_search, False),
    "any": functools.partial(_search, True),
    "attrgetter": functools.partial(_getter, field),
    "chain": lambda call, *parts: call.lazily(_CHAIN, None, parts),
    "chain.from_iterable": lambda call, parts: call.lazily(_CHAIN, None, parts),
    "cmp_to_key": lambda call, function: Partial(function, [], name="cmp_to_key"),
    "count": _count,
    "cycle": _cycle,
    "datetime.now": _now,
    "datetime.today": _now,
    "datetime.utcnow": lambda call: _now(call, UTC).replace(tzinfo=None),
    "defaultdict": _defaultdict,
    "each": _each,
    "enumerate": lambda call, iterable, start=0: _zip(call, _count(call, start), iterable),
    "filter": lambda call, function, items: call.lazily(_FILTER, function, items),
    "group_by": _group_by,
    "in": lambda call, item, items: _search(True, call, _equalities(call, item, items)),
    "isinstance": lambda call, value, kinds: is_instance(value, kinds),
    "itemgetter": functools.partial(_getter, operators.index),
    "iter": lambda call, items: call.run.stream(items),
    "map": _map,
    "max": functools.partial(_extreme, max),
    "min": functools.partial(_extreme, min),
    "next": _next,
    "now": lambda call, tz=None: _now(call, tz) if tz else call.run.moment(is_exact=True),
    "paginate": _paginate,
    "partial": lambda call, function, /, *args, **named: Partial(function, list(args), named),
    "print": _print,
    "repeat": _repeat,
    "reply_links": _reply_links,
    "reversed": _reversed,
    "sorted": sort,
    "today": lambda call: call.run.moment(is_exact=False).date(),
    "type": lambda call, value: class_of(known(value)),
    "zip": _zip,
}
