"""The perfect model. It knows how each case is solved, but writes only what the request so far lets it know."""

import json
import re
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

from benchmarks.peers.cases import Case, Line, compact
from planfold.prompts.rules import OTHER_NAMES, RULES
from planfold.prompts.second_look import RULES as SECOND_LOOK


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
        self.calls = [_made(call["function"]) for message in self.messages for call in message.get("tool_calls") or ()]
        self.parallel = request.get("parallel_tool_calls", True)
        plans = [text_of(message) for message in self.messages if message["role"] == "assistant"]
        self.has_planned = any("find_tools(" not in plan for plan in plans)
        self._words = [_bare(text_of(message)) for message in self.messages]

    def lacks(self, texts: Iterable[str]) -> list[str]:
        return [text for text in texts if not any(_bare(text) in words for words in self._words)]

    def can_call(self, tool: str) -> bool:
        """Natively, or through `call_tool` once a search has given its schema."""
        found = (text_of(message) for message in self.messages if message["role"] == "tool")
        return tool in self.tools or ("call_tool" in self.tools and any(f'"name":"{tool}"' in text for text in found))

    def signature(self, tool: str) -> str:
        """All that Planfold has shown of a tool."""
        told = "\n".join(text_of(message) for message in self.messages if message["role"] != "assistant")
        return "\n".join(re.findall(rf"^{tool}\(.*(?:\n  #.*)*", told, re.MULTILINE))


def _made(call: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    args = json.loads(call["arguments"])
    return (args["name"], args["arguments"]) if call["name"] == "call_tool" else (call["name"], args)


@dataclass
class PerfectModel:
    """Plays one run of one case, in whichever format it is asked."""

    case: Case
    _searches: Counter[str] = field(default_factory=Counter)
    _asked_by_name: set[str] = field(default_factory=set)

    def reply(self, request: dict[str, Any]) -> Reply:
        sent = Sent(request)
        if "run_code" in sent.tools:
            return self._write_code(sent)
        if sent.tools:
            return self._call_tools(sent)
        if sent.system == SECOND_LOOK:
            return Reply("look", [Part([Line("yes")])])
        if sent.system.startswith(RULES):
            return self._answer(sent) if sent.has_planned else self._write_plan(sent)
        # Planfold's only other prompt asks for intents. They are the first searches that a peer would make.
        return Reply("intents", [Part(_joined([Line(self.case.queries[tool][0]) for tool in self._tools]))])

    @property
    def _tools(self) -> list[str]:
        return list(dict.fromkeys(call.tool for call in self.case.calls))

    def _call_tools(self, sent: Sent) -> Reply:
        waiting = {n: call for n, call in enumerate(self.case.calls) if (call.tool, call.args) not in sent.calls}
        if not waiting:
            return self._answer(sent)
        parts = [
            Part([Line(compact(call.args), (n,))], call.tool)
            if call.tool in sent.tools
            else Part([Line(compact({"name": call.tool, "arguments": call.args}), (n,))], "call_tool")
            for n, call in waiting.items()
            if sent.can_call(call.tool) and waiting.keys().isdisjoint(call.after) and not sent.lacks(call.uses)
        ]
        # Calls that are ready share a turn with the searches for the tools that are still missing.
        missing = [tool for tool in dict.fromkeys(call.tool for call in waiting.values()) if not sent.can_call(tool)]
        if not sent.parallel:
            parts, missing = parts[:1], [] if parts else missing[:1]
        if "tool_search" in sent.tools:
            parts += [Part([Line(compact({"query": query}))], "tool_search") for query in self._queries(missing)]
        if not parts:
            return _give_up("a tool, or a value for its arguments")
        return Reply("search" if parts[0].tool == "tool_search" else "calls", parts)

    def _write_code(self, sent: Sent) -> Reply:
        if any(name == "run_code" for name, _ in sent.calls):
            return self._answer(sent)
        if missing := [tool for tool in self._tools if f"async def {tool}(" not in sent.system]:
            queries = self._queries(missing) if "search_tools" in sent.tools else []
            # One call for each query: a single call pools their words, and then misses far more often.
            searches = [Part([Line(compact({"queries": [query]}))], "search_tools") for query in queries]
            return Reply("search", searches) if queries else _give_up(missing[0])
        ending = Line(f"final_result(response={self.case.wording})" if self.case.wording else self.case.result)
        escaped = _joined([*self._code(), ending], lambda text: json.dumps(text, ensure_ascii=False)[1:-1])
        return Reply("code", [Part([Line('{"code":"'), *escaped, Line('"}')], "run_code")])

    def _code(self) -> list[Line]:
        """The case's code, with the import that it needs."""
        lines = self.case.code
        for n, line in enumerate(lines):
            if "asyncio.gather(" in line.text:
                return [*lines[:n], Line("import asyncio"), *lines[n:]]
        return lines

    def _write_plan(self, sent: Sent) -> Reply:
        if missing := [tool for tool in self._tools if not self._is_described(tool, sent.signature(tool))]:
            # A name that it has seen, in a short signature or the list of names, is the surest thing to ask for.
            others = (text_of(message).partition(OTHER_NAMES)[2].partition("\n")[0] for message in sent.messages)
            listed = re.findall(r"\w+", " ".join([sent.system.partition("All tools:")[2], *others]))
            named = [t for t in missing if (t in listed or sent.signature(t)) and t not in self._asked_by_name]
            self._asked_by_name.update(named)
            queries = [*named, *self._queries([tool for tool in missing if tool not in named])]
            lines = [Line(f"find_tools({query!r})") for query in queries]
            return _plan("search", lines) if lines else _give_up(missing[0])
        ending = [Line(f"answer({self.case.wording})")] if self.case.wording else []
        return _plan("plan", [*self.case.plan, *ending])

    def _is_described(self, tool: str, signature: str) -> bool:
        parameters = [name for call in self.case.calls if call.tool == tool for name in call.args]
        return all(term in signature for term in [tool, *parameters, *self.case.terms.get(tool, ())])

    def _answer(self, sent: Sent) -> Reply:
        lacking = [sent.lacks(texts) for texts in self.case.evidence]
        return _give_up(lacking[0][0]) if all(lacking) else Reply("answer", [Part([Line(self.case.answer)])])

    def _queries(self, tools: list[str]) -> list[str]:
        """The next untried query for each tool: one rule for every system."""
        queries = [q for tool in tools for q in self.case.queries[tool][self._searches[tool] :][:1]]
        self._searches.update(tools)
        return list(dict.fromkeys(queries))


def _plan(kind: str, lines: list[Line]) -> Reply:
    return Reply(kind, [Part(_joined([Line("```plan"), *lines, Line("```")]))])


def _joined(lines: list[Line], escape: Callable[[str], str] = str) -> list[Line]:
    return [Line(escape(line.text + "\n" * (n < len(lines))), line.calls) for n, line in enumerate(lines, 1)]


def _give_up(missing: str) -> Reply:
    return Reply("stuck", [Part([Line(f"I cannot go on without {missing[:80]}")])])
