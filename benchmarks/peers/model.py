"""The perfect model. It knows how each case is solved, but writes only what the request so far lets it know."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from itertools import groupby
from typing import Any

from benchmarks.peers.cases import Case, Line, compact, levels, variable
from planfold.prompts.instructions import RULES


@dataclass(frozen=True)
class Part:
    """The reply's text, or the arguments of one native tool call, in the pieces that it is written in."""

    lines: list[Line]
    tool: str | None = None

    @property
    def text(self) -> str:
        return "".join(line.text for line in self.lines)


@dataclass(frozen=True)
class Reply:
    kind: str
    parts: list[Part]
    reads: int | None = None
    """For an `llm()` step, the call whose result it reads."""


def text_of(message: dict[str, Any]) -> str:
    content = message.get("content") or ""
    return content if isinstance(content, str) else "".join(block.get("text", "") for block in content)


@lru_cache(maxsize=4096)
def _bare(text: str) -> str:
    """Words alone, so that a text is recognised whether it was sent plain, as JSON or as a Python literal."""
    text = re.sub(r"\\u([0-9a-f]{4})|\\[nt]", lambda m: chr(int(m[1], 16)) if m[1] else " ", text)
    return " " + " ".join(re.findall(r"\w+", text)) + " "


class Sent:
    """What one request has told the model."""

    def __init__(self, request: dict[str, Any]) -> None:
        self.messages = request["messages"]
        self.tools = {tool["function"]["name"] for tool in request.get("tools") or ()}
        self.system = "\n".join(text_of(m) for m in self.messages if m["role"] in ("system", "developer"))
        self.calls = [call["function"] for message in self.messages for call in message.get("tool_calls") or ()]
        self.parallel = request.get("parallel_tool_calls", True)
        plans = [text_of(message) for message in self.messages if message["role"] == "assistant"]
        self.has_planned = any("find_tools(" not in plan for plan in plans)
        self._words = [_bare(text_of(message)) for message in self.messages]

    def lacks(self, texts: Iterable[str]) -> list[str]:
        return [text for text in texts if not any(_bare(text) in words for words in self._words)]

    def declares(self, tool: str) -> bool:
        told = [self.system]
        if self.system.startswith(RULES):
            told += [text_of(message) for message in self.messages if message["role"] == "user"]
        return any(re.search(rf"^(async def )?{tool}\(", text, re.MULTILINE) for text in told)


@dataclass
class PerfectModel:
    """Plays one run of one case, in whichever format it is asked."""

    case: Case
    word_answer: bool
    """Whether a plan or code ends the run itself, where the case allows."""
    speculation: bool = False
    """Whether code mode overlaps calls with literal arguments by itself, so that they need no gather."""
    _searches: Counter[str] = field(default_factory=Counter)

    def reply(self, request: dict[str, Any]) -> Reply:
        sent = Sent(request)
        if "run_code" in sent.tools:
            return self._write_code(sent)
        if sent.tools:
            return self._call_tools(sent)
        if sent.system.startswith(RULES):
            return self._answer(sent) if sent.has_planned else self._write_plan(sent)
        return self._read(sent)

    def _call_tools(self, sent: Sent) -> Reply:
        made = [(call["name"], json.loads(call["arguments"])) for call in sent.calls]
        waiting = {n: call for n, call in enumerate(self.case.calls) if (call.tool, call.args) not in made}
        if not waiting:
            return self._answer(sent)
        parts = [
            Part([Line(compact(call.args), (n,))], call.tool)
            for n, call in waiting.items()
            if call.tool in sent.tools and waiting.keys().isdisjoint(call.after) and not sent.lacks(call.uses)
        ]
        # Calls that are ready share a turn with the searches for the tools that are still missing.
        missing = [tool for tool in dict.fromkeys(call.tool for call in waiting.values()) if tool not in sent.tools]
        if not sent.parallel:
            parts, missing = parts[:1], [] if parts else missing[:1]
        if "tool_search" in sent.tools:
            parts += [Part([Line(compact({"query": query}))], "tool_search") for query in self._queries(missing)]
        if not parts:
            return _give_up("a tool, or a value for its arguments")
        return Reply("search" if parts[0].tool == "tool_search" else "calls", parts)

    def _write_code(self, sent: Sent) -> Reply:
        case, snippets = self.case, sum(call["name"] == "run_code" for call in sent.calls)
        if missing := self._undeclared(sent):
            queries = self._queries(missing) if "search_tools" in sent.tools else []
            # One call for each query: a single call pools their words, and then misses far more often.
            searches = [Part([Line(compact({"queries": [query]}))], "search_tools") for query in queries]
            return Reply("search", searches) if queries else _give_up(missing[0])
        final = self.word_answer and case.wording and "def final_result(" in sent.system
        ending = Line(f"final_result(response={case.wording})" if final else case.result)
        if snippets == 0:
            lines = [
                *self._gathered(),
                Line(", ".join(variable(r.call) for r in case.readings)) if case.code_after_reading else ending,
            ]
            unknown = sent.lacks(self._names())
        elif snippets == 1 and case.code_after_reading:
            lines = [case.code_after_reading, ending]
            if not final:
                lines = [Line(case.code_after_reading.text.removeprefix(f"{case.result} = "))]
            unknown = sent.lacks(reading.sentence for reading in case.readings)
        else:
            return self._answer(sent)
        escaped = _joined(lines, lambda text: json.dumps(text, ensure_ascii=False)[1:-1])
        code = Part([Line('{"code":"'), *escaped, Line('"}')], "run_code")
        return _give_up(unknown[0]) if unknown else Reply("code", [code])

    def _gathered(self) -> list[Line]:
        """The case's code, with calls that can run side by side in one gather."""
        depths, lines = levels(self.case.calls), []
        for depth, group in groupby(self.case.code, lambda line: depths[line.calls[0]] if line.calls else 0):
            level = list(group)
            if depth == 0 or len(level) == 1 or (depth == 1 and self.speculation):
                lines += level
                continue
            names, calls = zip(*(line.text.split(" = await ", 1) for line in level), strict=True)
            positions = tuple(position for line in level for position in line.calls)
            lines.append(Line(f"{', '.join(names)} = await asyncio.gather({', '.join(calls)})", positions))
        for n, line in enumerate(lines):
            if "asyncio.gather(" in line.text:
                return [*lines[:n], Line("import asyncio"), *lines[n:]]
        return lines

    def _write_plan(self, sent: Sent) -> Reply:
        if missing := self._undeclared(sent):
            lines = [Line(f"find_tools({query!r})") for query in self._queries(missing)]
            return Reply("search", [Part(_joined(lines))]) if lines else _give_up(missing[0])
        if unknown := sent.lacks(self._names()):
            return _give_up(unknown[0])
        ending = [Line(f"answer({self.case.wording})")] if self.word_answer and self.case.wording else []
        return Reply("plan", [Part(_joined([Line("```plan"), *self.case.plan, *ending, Line("```")]))])

    def _read(self, sent: Sent) -> Reply:
        for reading in self.case.readings:
            if not sent.lacks([reading.sentence]):
                return Reply("read", [Part([Line(reading.value)])], reading.call)
        return _give_up("a prompt of a known kind")

    def _answer(self, sent: Sent) -> Reply:
        lacking = [sent.lacks(texts) for texts in self.case.evidence]
        return _give_up(lacking[0][0]) if all(lacking) else Reply("answer", [Part([Line(self.case.answer)])])

    def _undeclared(self, sent: Sent) -> list[str]:
        tools = dict.fromkeys(call.tool for call in self.case.calls if not call.arithmetic)
        return [tool for tool in tools if not sent.declares(tool)]

    def _names(self) -> list[str]:
        """The parameters and result fields that the plan or code spells out."""
        source = " ".join(line.text for line in self.case.code)
        return [*re.findall(r"[( ](\w+)=", source), *self.case.fields]

    def _queries(self, tools: list[str]) -> list[str]:
        """The next untried query for each tool: one rule for every system."""
        queries = [q for tool in tools for q in self.case.queries[tool][self._searches[tool] :][:1]]
        self._searches.update(tools)
        return list(dict.fromkeys(queries))


def _joined(lines: list[Line], escape: Callable[[str], str] = str) -> list[Line]:
    return [Line(escape(line.text + "\n" * (n < len(lines))), line.calls) for n, line in enumerate(lines, 1)]


def _give_up(missing: str) -> Reply:
    return Reply("stuck", [Part([Line(f"I cannot go on without {missing[:80]}")])])
