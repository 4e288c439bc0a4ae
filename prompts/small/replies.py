"""Turns a small model's streamed reply into plan text. The reply may be JSON calls, a plan or plain words."""

import ast
import json
import re
from collections.abc import Collection, Sequence
from contextlib import suppress
from typing import Any

from ...tools.core.names import RESERVED, plan_names
from ...tools.core.shapes import literal
from ...tools.core.spec import ToolSpec
from ..instructions import PlanEditor
from .examples import NO_TOOL_FITS
from .grammar import CALLS_CLOSE, CALLS_OPEN, MAX_STEPS, step_names

# With no grammar, a model may leave out the tags, or put words before them. A tag in a plan's string is only text.
_UNTAGGED = re.compile(r"""\s*(?:```\w*\s*)?(?:\[\s*\]|(?:\[\s*)?\{\s*["'](?:name|arguments)["'])""")
_MAY_BE_UNTAGGED = re.compile(r"\s*(?:```\w*)?[\s\[{]*")
_TAGGED = re.compile(rf'\s*(?:```\w*\s*)?[^"=\n]*?(?={CALLS_OPEN})')
_BETWEEN_CALLS = re.compile(rf"(?:[\s,\[\]]|```\w*|{CALLS_OPEN})*")
_STRING_OR_BRACE = re.compile(r""""(?:\\.|[^"\\])*"?|'(?:\\.|[^'\\])*'?|[{}]""", re.DOTALL)
_STEP = re.compile(r"(?P<name>r\d+) = (?P<call>(?P<tool>\w+)\(.*\))")


class ReplyEditor(PlanEditor):
    """Each call is passed on as soon as it is whole, so that it runs while the next is written."""

    def __init__(self, tools: Sequence[ToolSpec], known: Collection[str]) -> None:
        self._tools = {spec.name: spec for spec in tools} | {spec.plan_name: spec for spec in tools}
        self._names = step_names(tools, known)
        self._unread = ""
        self._calls_written: list[str] = []
        self._is_at_start, self._is_in_calls, self._has_called = True, False, False

    def feed(self, text: str) -> str:
        self._unread += text
        lines = "" if self._is_in_calls else self._lines()
        return lines + self._calls() if self._is_in_calls else lines

    def close(self) -> str:
        if not self._is_in_calls:
            return self._unless_looping(self._unread)
        rest = self._after_gap()
        if rest.startswith("{") or (rest and not self._has_called and not rest.startswith(CALLS_CLOSE)):
            return self._unreadable(rest)
        return "" if self._has_called else NO_TOOL_FITS

    def _lines(self) -> str:
        """The whole lines that come before any JSON calls."""
        if self._is_at_start:
            self._is_in_calls = bool(_UNTAGGED.match(self._unread))
            is_open = _MAY_BE_UNTAGGED.fullmatch(self._unread.rpartition("\n")[0]) and not _TAGGED.match(self._unread)
            if self._is_in_calls or is_open:
                return ""
            self._is_at_start = False
        passed = ""
        while not (before := _TAGGED.match(self._unread)):
            if "\n" not in self._unread:
                return passed
            line, self._unread = self._unread.split("\n", 1)
            passed += f"{self._unless_looping(line)}\n"
        self._unread, self._is_in_calls = self._unread[before.end() :], True
        return passed

    def _unless_looping(self, line: str) -> str:
        """A small model may repeat a write until the grammar stops it. The checker then refuses the whole plan."""
        step = _STEP.fullmatch(line)
        if not step:
            return line
        is_repeat = step["call"] in self._calls_written
        self._calls_written.append(step["call"])
        spec = self._tools.get(step["tool"])
        if is_repeat and len(self._calls_written) == MAX_STEPS and spec and spec.effect != "read":
            return f"{step['name']} = repeated_without_end({literal(step['call'])})"
        return line

    def _calls(self) -> str:
        steps = ""
        while True:
            rest = self._after_gap()
            if rest.startswith(CALLS_CLOSE) and CALLS_OPEN in rest:
                self._unread = rest[rest.index(CALLS_OPEN) :]
            elif end := _object_end(rest):
                steps += f"{self._unless_looping(self._step(rest[:end]))}\n"
                self._unread, self._has_called = rest[end:], True
            else:
                return steps

    def _after_gap(self) -> str:
        return _BETWEEN_CALLS.sub("", self._unread, count=1)

    def _step(self, text: str) -> str:
        call = _parsed(text)
        name, arguments = call.get("name"), call.get("arguments", call.get("parameters")) or {}
        arguments = _parsed(arguments) or arguments if isinstance(arguments, str) else arguments
        if not (name and isinstance(name, str) and isinstance(arguments, dict)):
            return self._unreadable(text)
        spec = self._tools.get(name)
        aliases = {own: alias for alias, own in spec.aliases.items()} if spec else {}
        written = [
            f"{aliases[key]}={literal(value)}" if key in aliases else f"**{ {key: value}!r}"
            for key, value in arguments.items()
        ]
        called = spec.plan_name if spec else plan_names([name], RESERVED)[0]
        return f"{next(self._names)} = {called}({', '.join(written)})"

    def _unreadable(self, text: str) -> str:
        """A step that the checker refuses, so that the plan is repaired and the call is not lost in silence."""
        return f"{next(self._names)} = unreadable_call({literal(text)})"


def _object_end(text: str) -> int | None:
    depth = 0
    for token in _STRING_OR_BRACE.finditer(text) if text.startswith("{") else ():
        depth += (token[0] == "{") - (token[0] == "}")
        if not depth:
            return token.end()
    return None


def _parsed(text: str) -> dict[Any, Any]:
    for parse in (json.loads, ast.literal_eval):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError):
            if isinstance(value := parse(text), dict):
                return value
    return {}
