"""Whether a reply with no `plan` fence is a plan all the same, or an answer that quotes code."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Literal

from ..configs import Settings
from .checker import check_plan
from .errors import LimitError
from .reader import Reader, Statement
from .syntax import Tool

Kind = Literal["plan", "answer", "unclear"]
HEDGE = re.compile(
    r"(?i)\?|\b(?:if you|would|could|should i|shall|you can|example|e\.g|like this|confirm|approv|says?|said|contain"
    r"|not|cannot|never|won't|don't|didn't|haven't|can't|ran|called|was)\b"
)
_ANNOUNCES = re.compile(r"(?i)\b(?:plan|steps|i will|i'll|let me|let's)\b")
_TELLS_A_RESULT = re.compile(r"(?i)\b(?:result|output|returned|response|observ|gave|got)|\d\d|[{=]")
_CALLED = re.compile(r"(?:\w+\s*=\s*)?(\w+)\(")
_ENDS = re.compile(r"(?:\d+\.\s*)?(?:answer|join|find_tools)\(")
_JSON = re.compile(r"[\[{]\s*(?:[\"\d\]}{]|\Z)")


def judge_unmarked(
    text: str, statements: list[Statement], prose: Mapping[int, str], tools: Mapping[str, Tool], settings: Settings
) -> Kind:
    """`prose` has the lines that are neither code nor a paper's remarks, by number."""
    if len(text) > settings.max_plan_chars:
        return "plan"  # The checker refuses it.
    if not statements:
        return "answer"
    if not prose and not any(one.may_be_prose or _JSON.match(one.text) for one in statements):
        return "plan"
    checker = check_plan(text, tools, settings)
    prose = {**prose, **checker.prose}
    if not (code := [one for one in statements if one.line not in prose]):
        return "answer"
    sites = [site for step in checker.steps for site in step.sites.values()]
    has_ending = any(_ENDS.match(one.text) for one in code)
    if not prose:
        return "answer" if all(_JSON.match(one.text) for one in code) and not sites else "plan"
    said = " ".join(prose.values())
    is_announced = max(prose) < code[-1].line and bool(_ANNOUNCES.search(said))
    is_meant = (has_ending or is_announced) and not HEDGE.search(said)
    if not (sites or is_meant):
        called = (_CALLED.match(one.text) for one in code if "=" in one.text.partition("(")[0])
        return "unclear" if has_ending or any(name and name[1] in tools for name in called) else "answer"
    if any(_TELLS_A_RESULT.search(line) for number, line in prose.items() if code[0].line < number < code[-1].line):
        return "unclear"
    only_reads = not checker.errors and all(site.order != "write" for site in sites)
    return "plan" if is_meant or only_reads else "unclear"


def is_only_calls(text: str, tools: Mapping[str, Tool], settings: Settings) -> bool:
    """Whether it is nothing but code that calls a tool, as a plan is that has lost its fence."""
    if not ((first := _CALLED.match(text)) and first[1] in tools):
        return False
    with suppress(LimitError):
        reader = Reader(settings.max_plan_chars)
        return bool([*reader.feed(text), *reader.close()]) and not reader.prose
    return False
