"""Tells a model's plan from its answer, while the reply streams. What could be either is neither run nor shown."""

import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Literal, Protocol

from ...configs import Settings
from ..errors import LimitError, clip
from ..parse.literal_calls import MARKUP, Call, as_plan, read_calls
from ..parse.reader import Reader, Statement
from ..syntax import Tool
from .unmarked import Kind, is_only_calls, judge_unmarked

_FENCE = re.compile(r"(\s*)(`{3,}|~{3,})([^`]*)")
_RUNNABLE = ("", "python", "py", "python3")
# A turn or a result that the model makes up. An annotated assignment is neither.
_INVENTED = re.compile(
    r"(?:\*\*|#{2,4} )?(?:User|Human|Assistant|System|Observation|Output|Results?|Tool(?: \w+)?)\**:(?! ?[\w\[\]]+ ?=)"
    r"|<\||\[/?INST\]|<data>|<tool_res"
)
_REPLAN = re.compile(r"[*`\s]*replan[*`]*:[*`]*", re.IGNORECASE)
_LIKE_CODE = re.compile(r"\s*(?:\w+\s*=\s*)?\w*(?:\(|\s*$)|\s*[\[{]")
_MAY_OPEN_A_MARK = re.compile(r"^\s*(?:[`~]|$)|[<\[][\w|= ]{0,14}$")
_SURELY_WORDS = 200  # Characters. Fewer may only lead in to a plan that has no fence.


class Listener(Protocol):
    def begin_plan(self, *, is_code: bool, call_ids: Sequence[str] = ()) -> None:
        """Any plan text heard before was no plan after all. Without `is_code`, there may be prose among its lines."""

    def plan(self, text: str) -> None: ...
    def words(self, text: str) -> None: ...


@dataclass(frozen=True)
class Reading:
    kind: Kind | Literal["replan"]
    words: str = ""  # The answer, what leads in to the plan, what is missing, or why the reply is unclear.
    plan: str = ""
    is_code: bool = False
    calls: Sequence[Call] = field(default_factory=list)  # If the plan is one of literal calls.


class ReplyReader:
    """`may_be_bare` allows a plan without its fence. `was_asked` says that the reply before this one was unclear."""

    def __init__(
        self, listener: Listener, tools: Mapping[str, Tool], settings: Settings, *, may_be_bare: bool, was_asked: bool
    ) -> None:
        self._listener = listener
        self._tools = tools
        self._settings = settings
        self._may_be_bare = may_be_bare
        self._was_asked = was_asked
        self._state: Literal["words", "plan", "after", "markup", "over"] = "words"
        self._partial = ""
        self._why_unclear = ""
        self._lines: list[str] = []  # Up to the plan's fence or the markup.
        self._bare: list[str] = []  # Those of them that are read as a plan without its fence.
        self._marked: list[str] = []
        self._reader = Reader(settings.max_plan_chars)
        self._statements = list[Statement]()
        self._fence = ""
        self._language = ""
        self._indent = 0
        self._has_fence = self._has_turn = self._is_bare_over = self._is_held = self._is_streaming = False
        self._unsent = ""
        self._sent_of_line = 0

    @property
    def has_plan(self) -> bool:
        """Whether calls may have started."""
        return self._state in ("plan", "after", "over") or self._has_code

    @property
    def _has_code(self) -> bool:
        return bool(self._statements) or self._reader.is_in_block

    def feed(self, text: str) -> None:
        *ends, rest = text.split("\n")
        for end in ends:
            line = self._partial + end
            self._partial = ""
            self._read(line + "\n")
        self._partial += rest
        if self._state == "words" and not (MARKUP.search(self._partial) or _MAY_OPEN_A_MARK.search(self._partial)):
            self._say(self._partial)

    def close(self, native: Sequence[Call] = (), *, has_broken_call: bool = False) -> Reading:
        if self._partial:
            self._read(self._partial)
        words = "".join(self._lines).strip()
        marked = "".join(self._marked)
        is_fenced = self._state in ("plan", "after", "over")
        if has_broken_call:
            return Reading("unclear", "The arguments of its tool call are not valid JSON.")
        if native and is_fenced:
            return Reading("unclear", "It holds both a plan and tool calls.")
        if native:
            return self._literal(native, words)
        if self._why_unclear:
            return Reading("unclear", self._why_unclear)
        if is_fenced:
            return Reading("plan", words, marked, is_code=True)
        if self._state == "markup":
            calls = read_calls(marked)
            if calls and not self._has_turn and (not words or self._are_reads(calls)):  # Words may only quote them.
                return self._literal(calls, words)
            return self._either("".join(self._lines) + marked) if words else Reading("unclear", "Its call is garbled.")
        return self._unmarked(words)

    def _unmarked(self, words: str) -> Reading:
        if replan := _REPLAN.match(words):
            return Reading("replan", clip(words[replan.end() :].strip(), 1000))
        data = re.sub(r"\A```\w*\n|\n```\Z", "", words)
        if data[:1] in ("{", "[") and (calls := read_calls(data)) and all(c["name"] in self._tools for c in calls):
            may_run = self._may_be_bare and (data == words or self._are_reads(calls))
            return self._literal(calls, "") if may_run else self._either(words)
        if not self._may_be_bare:
            return (
                self._either(words) if is_only_calls(words, self._tools, self._settings) else Reading("answer", words)
            )
        plan = "".join(self._bare)
        had_code = self._has_code
        with suppress(LimitError):
            self._statements += self._reader.close()
        if not had_code and (self._statements or len(plan) > self._settings.max_plan_chars):
            self._listener.begin_plan(is_code=False)  # Its only line had no end.
            self._listener.plan(plan)
        prose = self._reader.prose
        kind = judge_unmarked(plan, self._statements, prose, self._tools, self._settings, is_fenced=self._has_fence)
        follows_a_turn = self._has_turn and not self._is_bare_over
        if kind == "plan" and (follows_a_turn or (self._was_asked and (prose or self._has_fence))):
            kind = "unclear"
        if kind == "plan" or not words:
            return Reading("plan", plan=plan)
        return Reading("answer", words) if kind == "answer" else self._either(words)

    def _are_reads(self, calls: Sequence[Call]) -> bool:
        reads = {name for tool in self._tools.values() if tool.effect == "read" for name in (tool.name, tool.plan_name)}
        return all(call["name"] in reads for call in calls)

    def _either(self, text: str) -> Reading:
        return Reading("answer", text.strip()) if self._was_asked else Reading("unclear", "It has calls, but no plan.")

    def _literal(self, calls: Sequence[Call], words: str) -> Reading:
        ids = [call.get("id") or "" for call in calls]
        self._listener.begin_plan(is_code=True, call_ids=ids if all(ids) and len(set(ids)) == len(ids) else ())
        self._listener.plan(plan := as_plan(calls, self._tools))
        return Reading("plan", words, plan, is_code=True, calls=calls)

    def _read(self, line: str) -> None:
        is_text = self._reader.is_in_string
        fence = None if is_text else _FENCE.fullmatch(line)
        is_invented = not is_text and bool(_INVENTED.match(line))
        if self._state == "words":
            self._read_words(line, fence, is_invented)
        elif self._state == "markup":
            self._marked.append(line)
        elif is_invented or self._state == "over":
            self._state = "over"
        elif self._state == "after":
            if (fence and fence[3].strip().lower() == "plan") or MARKUP.search(line):
                self._why_unclear = "It holds more than one plan."
        elif fence and self._closes(fence):
            self._state = "after"
        else:
            line = line[self._indent :] if line[: self._indent].isspace() else line
            self._marked.append(line)
            self._pass_on(line)

    def _read_words(self, line: str, fence: re.Match[str] | None, is_invented: bool) -> None:
        if fence and not self._fence and fence[3].strip().lower() == "plan":
            return self._open_plan(fence)
        if not (self._fence or self._reader.is_in_string) and (markup := _markup_in(line)):
            self._lines.append(line[: markup.start()])
            self._state = "markup"
            self._marked = [line[markup.start() :]]
            return None
        # A turn that opens the reply is only the model's own label.
        self._has_turn |= is_invented and any(map(str.strip, self._lines))
        self._is_bare_over |= is_invented and self._has_code
        self._lines.append(line)
        is_closing = bool(fence and self._fence and self._closes(fence))
        if fence and not self._fence:
            self._fence = fence[2]
            self._language = fence[3].strip().lower()
            self._has_fence = True
        if self._may_be_bare and not self._is_bare_over:
            self._read_bare(line if self._language in _RUNNABLE else "Some other language.\n")
        if is_closing:
            self._fence = self._language = ""
        self._say(line)
        self._sent_of_line = 0

    def _read_bare(self, line: str) -> None:
        self._bare.append(line)
        if self._has_code:
            return self._pass_on(line)
        self._scan(line)
        if self._has_code:
            self._listener.begin_plan(is_code=False)
            self._listener.plan("".join(self._bare))

    def _open_plan(self, fence: re.Match[str]) -> None:
        if self._has_turn:
            self._state = "over"
            self._why_unclear = "Its plan follows a turn or a result that you wrote yourself."
            return
        self._state = "plan"
        self._fence = fence[2]
        self._indent = len(fence[1])
        self._reader = Reader(self._settings.max_plan_chars, is_code=True)
        self._listener.begin_plan(is_code=True)

    def _closes(self, fence: re.Match[str]) -> bool:
        return fence[2].startswith(self._fence) and not fence[3].strip()

    def _pass_on(self, line: str) -> None:
        self._listener.plan(line)
        self._scan(line)

    def _scan(self, line: str) -> None:
        with suppress(LimitError):  # The checker reports it.
            self._statements += self._reader.feed(line)

    def _say(self, line: str) -> None:
        """Pass on the words that cannot be part of a plan."""
        self._is_held |= self._may_be_bare and (bool(self._fence) or self._has_code)
        if self._is_held:
            return
        self._unsent = self._unsent + line[self._sent_of_line :]
        self._sent_of_line = len(line)
        if not self._is_streaming:
            start = self._unsent.lstrip("*` \n")[:20].replace("*", "").lower()
            is_short = self._may_be_bare and self._tools and len(self._unsent) < _SURELY_WORDS
            may_be_code = (self._may_be_bare or self._tools) and _LIKE_CODE.match(self._unsent)
            if is_short or may_be_code or "replan:".startswith(start[:7]):
                return
            self._is_streaming = True
            self._unsent = self._unsent.lstrip()
        self._listener.words(self._unsent)
        self._unsent = ""


def _markup_in(line: str) -> re.Match[str] | None:
    """Not where it is quoted."""
    markup = MARKUP.search(line)
    return markup if markup and not any(line.count(mark, 0, markup.start()) % 2 for mark in '`"') else None
