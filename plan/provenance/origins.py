"""Follows what comes from tools through a statement, for approval requests, `llm()` prompts and the run's graph."""

import ast
from collections.abc import Callable, Mapping

from ..interpret.builtins import QUOTE, TO_TEXT
from ..interpret.footprint import flows, footprint
from ..schema import takes_only_text
from ..syntax import LLM, Site

Arguments = list[tuple[str | None, ast.expr]]
Steps = frozenset[str]


def mark_origins(
    tree: ast.stmt,
    step: str,
    origins: dict[str, Steps],
    sites: Mapping[ast.AST, Site],
    calls: Mapping[ast.Call, Arguments],
) -> Steps:
    """`origins` holds, for each variable, the steps whose calls it comes from. Returns those that this step needs."""
    whole = footprint([tree], sites)
    nodes = list(ast.walk(tree))
    inner = dict[str, Steps]()
    needs = Steps().union(*(origins.get(name, ()) for name in whole.reads))

    def of(node: ast.AST) -> Steps:
        names = [part for part in ast.walk(node) if isinstance(part, ast.Name)]
        outer = (origins.get(name.id, ()) for name in names if name.id in whole.reads)
        own = (inner.get(name.id, ()) for name in names)
        return Steps([step] * any(name in sites for name in names)).union(*outer, *own)

    inner |= {node.arg: needs | Steps([step] * bool(sites)) for node in nodes if isinstance(node, ast.arg)}
    flowing = [*flows(tree), *((node.name, node, True) for node in nodes if isinstance(node, ast.FunctionDef))]
    last = [flow for flow in flowing if isinstance(tree, ast.Assign | ast.AnnAssign) and flow[1] is tree.value]
    changed = True
    while changed:  # A value can flow backwards through a loop.
        changed = False
        for name, value, _ in (flow for flow in flowing if flow not in last):
            found = of(value) | inner.get(name, Steps())
            changed = changed or found != inner.get(name)
            inner[name] = found
    for call, arguments in calls.items():
        sites[call.func].derived = frozenset(name for name, value in arguments if of(value))
    variables = whole.assigns | {name for name in whole.reads if name in origins}  # Not `operator` in operator.add().
    made = {name: inner[name] | origins.get(name, Steps()) for name in inner if name in variables}
    made |= {name: of(value) for name, value, _ in last}
    for call, arguments in calls.items():
        for name, value in arguments:
            if (tool := sites[call.func].tool) is LLM and name == "prompt":
                replace_argument(call, value, _quoted(value, of))
            elif name and getattr(value, "quoted", False) and takes_only_text(tool, name):  # As in search("$1").
                replace_argument(call, value, ast.Call(ast.Name(TO_TEXT), [value], []))
    origins |= {name: Steps([step]) if step in found else found for name, found in made.items()}
    return needs


def replace_argument(call: ast.Call, old: ast.expr, new: ast.expr) -> None:
    call.args = [new if part is old else part for part in call.args]
    for keyword in call.keywords:
        keyword.value = new if keyword.value is old else keyword.value


def _quoted(prompt: ast.expr, origin_of: Callable[[ast.AST], Steps]) -> ast.expr:
    """Mark the parts of an `llm()` prompt that come from tools."""
    match prompt:
        case ast.JoinedStr():
            return ast.JoinedStr([_quoted(part, origin_of) for part in prompt.values])
        case ast.FormattedValue(format_spec=None):
            return ast.FormattedValue(_quoted(prompt.value, origin_of), -1, None)
        case ast.BinOp(op=ast.Add()):
            return ast.BinOp(_quoted(prompt.left, origin_of), prompt.op, _quoted(prompt.right, origin_of))
        case ast.FormattedValue():
            return prompt
    return ast.Call(ast.Name(QUOTE), [prompt], []) if origin_of(prompt) else prompt
