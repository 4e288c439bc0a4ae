"""Whether a reply with no `plan` fence is a plan all the same, or an answer that quotes code."""

import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Literal

from ...configs import Settings
from ..errors import LimitError
from ..parse.reader import Reader, Statement
from ..syntax import Tool
from .checker import check_plan

Kind = Literal["plan", "answer", "unclear"]
_CALLED = re.compile(r"(?:\w+\s*=\s*)?(\w+)\(")
_ENDS = re.compile(r"(?:\d+\.\s*)?(?:answer|join|find_tools)\(")
_JSON = re.compile(r"[\[{]\s*(?:[\"\d\]}{]|\Z)")


def judge_unmarked(
    text: str,
    statements: list[Statement],
    prose: Mapping[int, str],
    tools: Mapping[str, Tool],
    settings: Settings,
    *,
    is_fenced: bool,
) -> Kind:
    """`prose` has the lines that are neither code nor a paper's remarks, by number.

    Code in another fence, or among words, may only be quoted. Whatever the words say, it makes no write.
    """
    if len(text) > settings.max_plan_chars:
        return "plan"  # The checker refuses it.
    if not statements:
        return "answer"
    if not (prose or is_fenced or any(one.may_be_prose or _JSON.match(one.text) for one in statements)):
        return "plan"
    checker = check_plan(text, tools, settings)
    prose = {**prose, **checker.prose}
    if not (code := [one for one in statements if one.line not in prose]):
        return "answer"
    sites = [site for step in checker.steps for site in step.sites.values()]
    if not (prose or is_fenced):
        return "answer" if all(_JSON.match(one.text) for one in code) and not sites else "plan"
    if not sites:
        called = (_CALLED.match(one.text) for one in code if is_fenced or "=" in one.text.partition("(")[0])
        is_like_a_plan = any(_ENDS.match(one.text) for one in code) or any(name and name[1] in tools for name in called)
        return "unclear" if is_like_a_plan else "answer"
    has_words_inside = any(code[0].line < number < code[-1].line for number in prose)  # They may tell of a result.
    return "unclear" if checker.errors or has_words_inside or any(site.is_write for site in sites) else "plan"


def is_only_calls(text: str, tools: Mapping[str, Tool], settings: Settings) -> bool:
    """Whether it is nothing but code that calls a tool, as a plan is that has lost its fence."""
    if not ((first := _CALLED.match(text)) and first[1] in tools):
        return False
    with suppress(LimitError):
        reader = Reader(settings.max_plan_chars)
        return bool([*reader.feed(text), *reader.close()]) and not reader.prose
    return False
