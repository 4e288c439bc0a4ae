"""A small model rarely knows when to stop. This drops, line by line, the calls and options that nobody asked for."""

import ast
import re
from dataclasses import dataclass
from typing import Any

from ..retrieval.documents import documentation
from ..retrieval.small_selection import telling_words
from ..retrieval.text import clauses, spaced, terms
from ..tools.shapes import required
from ..tools.spec import ToolSpec
from .instructions import PlanEditor
from .situation import Situation

_NUMBER = re.compile(r"\d+(?:,\d{3})*(?:\.\d+)?")
_IN_WORDS = re.compile(r"(?i)\b(one|two|three|four|five|six|seven|eight|nine|ten|dozen|half|week|month|year)")
_REPEATS = re.compile(r"(?i)\b(twice|again|(\d+|two|three|four|five) times)\b")


@dataclass(frozen=True)
class _Call:
    spec: ToolSpec
    values: dict[str, Any]
    """By the names that plans use. An argument that uses a result stands as its source text."""
    uses_results: bool


class Pruner(PlanEditor):
    """For the lines that the small model's grammar allows. Any other text passes unchanged."""

    def __init__(self, situation: Situation) -> None:
        self._tools = {spec.plan_name: spec for spec in situation.tools}
        self._request = situation.request
        self._said = " ".join([*(m.text for m in situation.history), *situation.known.values(), situation.request])
        self._said += f" {situation.system_prompt or ''}"
        self._words = set(terms(self._said))
        self._numbers = {float(number.replace(",", "")) for number in _NUMBER.findall(self._said)}
        self._kept: list[_Call] = []
        self._dropped: set[str] = set()
        self._partial = ""

    def feed(self, text: str) -> str:
        *lines, self._partial = (self._partial + text).split("\n")
        return "".join(f"{kept}\n" for line in lines if (kept := self._pruned(line)) is not None)

    def close(self) -> str:
        line, self._partial = self._partial, ""
        return self._pruned(line) or ""

    def _pruned(self, line: str) -> str | None:
        try:
            step = ast.parse(line).body
        except (SyntaxError, ValueError):
            return line
        match step:
            case [ast.Assign([ast.Name(name)], ast.Call(ast.Name(tool), [], keywords) as node)] if tool in self._tools:
                used = {n.id for keyword in keywords for n in ast.walk(keyword) if isinstance(n, ast.Name)}
                call = _Call(self._tools[tool], {str(k.arg): _value(k.value) for k in keywords}, bool(used))
            case _:
                return line
        invented = set() if used else self._invented_options(call)
        call = _Call(call.spec, {k: value for k, value in call.values.items() if k not in invented}, call.uses_results)
        if used & self._dropped or self._adds_nothing(call):
            self._dropped.add(name)
            return None
        self._kept.append(call)
        node.keywords = [keyword for keyword in keywords if keyword.arg not in invented]
        return ast.unparse(step[0]) if invented else line

    def _invented_options(self, call: _Call) -> set[str]:
        """Optional arguments whose values are nowhere in the conversation."""
        used = {number for other in [*self._kept, call] for number in _numbers(other.values)}
        # A number that no call has taken may have been converted, as 2 hours to 120 minutes.
        may_convert = not self._numbers <= used | {100 * n for n in used} or _IN_WORDS.search(self._said)

        def is_invented(alias: str, value: Any) -> bool:
            name = call.spec.aliases.get(alias)
            if not name or name in required(call.spec.parameters) or self._is_given(value):
                return False
            if isinstance(value, str):  # A choice or a date may be the request's own meaning in other words.
                return "enum" not in str(call.spec.parameters["properties"][name]) and not _NUMBER.search(value)
            return type(value) in (int, float) and not may_convert

        return {alias for alias, value in call.values.items() if is_invented(alias, value)}

    def _adds_nothing(self, call: _Call) -> bool:
        same_tool = [earlier for earlier in self._kept if earlier.spec is call.spec]
        if same_tool:
            return not _REPEATS.search(self._request) and any(self._repeats(call, earlier) for earlier in same_tool)
        if not self._kept or call.uses_results or len(self._kept) < len(clauses(self._request)):
            return False
        return self._accounts_for(call) <= set().union(*map(self._accounts_for, self._kept))

    def _repeats(self, call: _Call, earlier: _Call) -> bool:
        """The same again, perhaps with a switch that the request does not mention."""
        added = call.values.keys() - earlier.values.keys()
        return all(call.values[alias] == earlier.values[alias] for alias in call.values.keys() - added) and all(
            isinstance(call.values[alias], bool) and not self._is_given(spaced(alias)) for alias in added
        )

    def _accounts_for(self, call: _Call) -> set[str]:
        about = f"{spaced(call.spec.name)} {documentation(call.spec)}"
        return (telling_words(about) | set(terms(str(list(call.values.values()))))) & self._words

    def _is_given(self, value: Any) -> bool:
        if isinstance(value, str):  # By its start, so that "desc" stands for "descending".
            own = terms(spaced(value))
            return not own or any(word.startswith(part[:4]) for part in own for word in self._words)
        return type(value) in (int, float) and not {abs(value), round(100 * abs(value), 9)}.isdisjoint(self._numbers)


def _value(node: ast.expr) -> Any:
    try:
        return ast.literal_eval(node)
    except (ValueError, TypeError):
        return ast.unparse(node)


def _numbers(values: dict[str, Any]) -> set[float]:
    return {float(number.replace(",", "")) for number in _NUMBER.findall(str(list(values.values())))}
