"""Rewrites the arguments of a checked call, where they are prompts or must be text."""

import ast
from collections.abc import Mapping

from ..interpret.builtins import TO_TEXT
from ..schema import takes_only_text
from ..syntax import LLM, Quoted, Site

Arguments = list[tuple[str | None, ast.expr]]


def prepare_arguments(sites: Mapping[ast.AST, Site], calls: Mapping[ast.Call, Arguments]) -> None:
    for call, arguments in calls.items():
        tool = sites[call.func].tool
        for name, value in arguments:
            if tool is LLM and name == "prompt":
                replace_argument(call, value, _quoted(value))
            elif name and getattr(value, "quoted", False) and takes_only_text(tool, name):  # As in search("$1").
                replace_argument(call, value, ast.Call(ast.Name(TO_TEXT), [value], []))


def replace_argument(call: ast.Call, old: ast.expr, new: ast.expr) -> None:
    call.args = [new if part is old else part for part in call.args]
    for keyword in call.keywords:
        keyword.value = new if keyword.value is old else keyword.value


def _quoted(prompt: ast.expr) -> ast.expr:
    """Each part of an `llm()` prompt is marked as data if its label turns out to say so."""
    match prompt:
        case ast.JoinedStr():
            return ast.JoinedStr([_quoted(part) for part in prompt.values])
        case ast.FormattedValue(format_spec=None):
            converted = ast.JoinedStr([prompt]) if prompt.conversion > 0 else prompt.value
            return ast.FormattedValue(Quoted(converted), -1, None)
        case ast.BinOp(op=ast.Add()):
            return ast.BinOp(_quoted(prompt.left), prompt.op, _quoted(prompt.right))
        case ast.FormattedValue() | ast.Constant():
            return prompt
    return Quoted(prompt)
