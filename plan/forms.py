"""The functions that control evaluation: they take lambdas, stop early, or pass on items that are still arriving."""

from __future__ import annotations

import ast
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, cast

from .arriving import collect, elements, outer
from .errors import LimitError, PlanError
from .functions import TYPES, call_function
from .values import as_data, shape

if TYPE_CHECKING:
    from .evaluator import Evaluator, Scope

MAX_PAGES = 1000


def _name(node: ast.Call) -> str:
    return cast(ast.Name, node.func).id


def _keywords(node: ast.Call) -> dict[str | None, ast.expr]:
    return {keyword.arg: keyword.value for keyword in node.keywords}


def _apply(run: Evaluator, function: ast.expr, item: Any, position: int, scope: Scope) -> Any:
    assert isinstance(function, ast.Lambda)
    run.meter.spend(2)
    inner = scope.item(position)
    inner.names[function.args.args[0].arg] = item
    return run.start(function.body, inner)


async def _apply_to_all(run: Evaluator, function: ast.expr, items: list[Any], scope: Scope) -> list[Any]:
    started = [_apply(run, function, item, position, scope) for position, item in enumerate(items)]
    return await run.whole(collect(run.meter, started))


async def _attempt(run: Evaluator, node: ast.Call, scope: Scope) -> Any:
    try:
        return await run.whole(run.start(node.args[0], scope))
    except PlanError as error:
        if not error.defaultable:
            raise
    default = node.args[1] if len(node.args) > 1 else _keywords(node).get("default", ast.Constant(None))
    return await run.evaluate(default, scope)


async def _paginate(run: Evaluator, node: ast.Call, scope: Scope) -> list[Any]:
    given = _keywords(node)
    cursor = given.get("cursor")
    first = given.get("start", ast.Constant(None if cursor else 1))
    position, max_pages = await run.values([first, given.get("max_pages", ast.Constant(10))], scope)
    if not isinstance(max_pages, int) or not 1 <= max_pages <= MAX_PAGES:
        raise LimitError(f"paginate()'s max_pages must be a whole number from 1 to {MAX_PAGES}.")
    found: list[Any] = []
    for number in range(max_pages):
        page = await run.whole(_apply(run, node.args[0], position, number, scope))
        items = as_data(await run.whole(_apply(run, given["items"], page, number, scope)) if "items" in given else page)
        if not isinstance(items, list):
            raise PlanError(
                f'paginate() needs a list from each page, which is shaped {shape(page)}. Set items="field".'
            )
        found += items
        position = await run.whole(_apply(run, cursor, page, number, scope)) if cursor else position + 1
        if not (position if cursor else items):
            break
    else:
        run.notes.append(f"Stopped after {max_pages} pages with {len(found)} items; there may be more.")
    return run.meter.admit(found)


async def _map(run: Evaluator, node: ast.Call, scope: Scope) -> Any:
    items = elements(await run.evaluate(node.args[1], scope), run.meter)
    return collect(run.meter, [_apply(run, node.args[0], item, i, scope) for i, item in enumerate(items)])


async def _filter(run: Evaluator, node: ast.Call, scope: Scope) -> Any:
    items = elements(await run.evaluate(node.args[1], scope), run.meter)
    keep = await _apply_to_all(run, node.args[0], items, scope)
    return collect(run.meter, [item for item, kept in zip(items, keep, strict=True) if as_data(kept)])


async def _by_key(run: Evaluator, node: ast.Call, scope: Scope) -> Any:
    """sorted, min, max and group_by."""
    name, key = _name(node), _keywords(node).get("key")
    args, named = await run.arguments(node, scope, skip="key")
    if not key:
        return call_function(run.meter, name, args, named)
    items = elements(args[0], run.meter) if len(args) == 1 else args
    run.meter.read(keys := await _apply_to_all(run, key, items, scope))
    if name == "group_by":
        groups: dict[Any, list[Any]] = {}
        for group, item in zip(keys, items, strict=True):
            groups.setdefault(group, []).append(item)
        return run.meter.admit(groups)
    if name == "sorted":
        return run.meter.admit([items[i] for i in sorted(range(len(items)), key=keys.__getitem__, **named)])
    if not items and "default" in named:
        return named["default"]
    return items[(min if name == "min" else max)(range(len(items)), key=keys.__getitem__)]


async def _zip(run: Evaluator, node: ast.Call, scope: Scope) -> Any:
    columns = [elements(await outer(column), run.meter) for column in await run.spread(node.args, scope)]
    strict = await run.holds(_keywords(node).get("strict", ast.Constant(False)), scope)
    run.meter.spend(min(map(len, columns), default=0))
    return collect(run.meter, [collect(run.meter, row) for row in zip(*columns, strict=strict)])


async def _enumerate(run: Evaluator, node: ast.Call, scope: Scope) -> Any:
    items, *start = await run.spread([*node.args, *_keywords(node).values()], scope)
    rows = list(enumerate(elements(await outer(items), run.meter), *[await run.whole(value) for value in start]))
    run.meter.spend(len(rows))
    return collect(run.meter, [collect(run.meter, row) for row in rows])


async def _isinstance(run: Evaluator, node: ast.Call, scope: Scope) -> bool:
    kinds = tuple(TYPES[part.id] for part in ast.walk(node.args[1]) if isinstance(part, ast.Name))
    value = await run.value(node.args[0], scope)
    return isinstance(value, kinds) or isinstance(as_data(value), kinds)


async def _clock(run: Evaluator, node: ast.Call, scope: Scope) -> Any:
    # The run's start, so that a resumed plan computes the same arguments.
    return run.now if _name(node) == "now" else run.now.date()


async def _search(run: Evaluator, node: ast.Call, scope: Scope) -> Any:
    """next, any and all. Over a generator they stop early as in Python, so that no write is made needlessly."""
    name, loop = _name(node), node.args[0] if node.args else None
    if not isinstance(loop, ast.GeneratorExp) or (name != "next" and _only_reads(run, loop)):
        return call_function(run.meter, name, *await run.arguments(node, scope))

    async def first(loops: list[ast.comprehension], around: Scope) -> list[Any]:
        if not loops:
            value = await run.value(loop.elt, around)
            return [value] if name == "next" or bool(as_data(value)) is (name == "any") else []
        for position, item in enumerate(elements(await run.evaluate(loops[0].iter, around), run.meter)):
            run.meter.spend(2)
            inner = around.item(position)
            if await run.admits(loops[0], item, inner) and (found := await first(loops[1:], inner)):
                return found
        return []

    found = await first(loop.generators, scope)
    rest = [await run.whole(value) for value in await run.spread(node.args[1:], scope)]
    return call_function(run.meter, name, [found, *rest], {})


def _only_reads(run: Evaluator, loop: ast.GeneratorExp) -> bool:
    calls = [node for node in ast.walk(loop) if isinstance(node, ast.Call)]
    return {run.step.sites[call].tool.effect for call in calls if call in run.step.sites} == {"read"}


FORMS: dict[str, Callable[[Evaluator, ast.Call, Scope], Awaitable[Any]]] = {
    **dict.fromkeys(("sorted", "min", "max", "group_by"), _by_key),
    **dict.fromkeys(("next", "any", "all"), _search),
    **dict.fromkeys(("now", "today"), _clock),
    "attempt": _attempt,
    "paginate": _paginate,
    "map": _map,
    "filter": _filter,
    "zip": _zip,
    "enumerate": _enumerate,
    "isinstance": _isinstance,
}
