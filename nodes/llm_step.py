"""`llm(prompt, type=...)`: ReWOO's model worker, whose reply becomes a typed value."""

import json
import re
from typing import Any

from langchain_core.messages import HumanMessage, SystemMessage
from pydantic import TypeAdapter

from ..plan.errors import clip
from ..plan.functions import quote
from ..plan.values import to_text
from .brief import ModelRequest
from .excerpt import excerpt, shares, size
from .model_calls import call_model
from .prompts import DATA_RULE
from .run import Run

_DATA = re.compile(r"<data>(.*?)</data>", re.DOTALL)
_NUMBER = re.compile(r"-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?:[eE][-+]?\d{1,3})?")
_PLAIN = {"str": str, "int": int, "float": float, "bool": bool, "dict": dict, "list": list}
_ASKED = {
    "str": "the answer",
    "int": "a whole number",
    "float": "a number",
    "bool": "yes or no",
    "dict": "a JSON object",
}
_GRAMMARS = {
    "str": r"[^\n]{1,400}",
    "int": '"-"? [0-9]{1,15}',
    "float": '"-"? [0-9]{1,15} ("." [0-9]{1,9})?',
    "bool": '"yes" | "no"',
}


def without_thinking(text: str) -> str:
    return re.sub(r"\A\s*<think(?:ing)?>.*?(?:</think(?:ing)?>|\Z)", "", text, flags=re.DOTALL).lstrip()


async def ask_llm(run: Run, prompt: str, kind: str | list[Any]) -> Any:
    is_local = run.agent.models["llm"].is_local
    tokens = min(run.settings.evidence_tokens, run.settings.local_context // 4 if is_local else 10**9)
    asked = f"one of: {json.dumps(kind, ensure_ascii=False)}" if isinstance(kind, list) else _ASKED.get(kind)
    rule = f"Reply with only {asked or f'a JSON {kind}'}. {DATA_RULE * ('<data>' in prompt)}".strip()
    options = _grammar(kind) if is_local else {}

    def request(share: float) -> ModelRequest:
        text = run.redact(_within(prompt, int(4 * tokens * share)))
        return ModelRequest([SystemMessage(rule), HumanMessage(text)], options)

    reply = await call_model(run, "llm", request)
    if reply.cut:
        raise ValueError(f"The reply is not whole: {reply.cut}.")
    return read_typed(without_thinking(reply.text).strip(), kind)


def read_typed(reply: str, kind: str | list[Any]) -> Any:
    if kind == "str":
        return reply
    bare = reply.strip("`*\"'. \n").casefold()
    if isinstance(kind, list):
        exact = [choice for choice in kind if to_text(choice).casefold() == bare]
        named = exact or [c for c in kind if re.search(rf"(?<!\w){re.escape(to_text(c).casefold())}(?!\w)", bare)]
        if len(named) == 1:
            return named[0]
    elif kind == "bool":
        if word := re.match(r"(yes|true)\b|(?:no|false)\b", bare):
            return bool(word[1])
    elif kind in ("int", "float"):
        numbers = {number.replace(",", "") for number in _NUMBER.findall(re.sub(r"(/| out of )\d+$", "", bare))}
        if len(numbers) == 1 and (kind == "float" or float(min(numbers)).is_integer()):
            return float(min(numbers)) if kind == "float" else int(min(numbers).partition(".")[0])
    elif start := re.search(r"[\[{]", reply):
        outer, _, inner = kind.removesuffix("]").partition("[")
        wanted: Any = list[_PLAIN[inner]] if inner else _PLAIN[outer]  # type: ignore[valid-type]
        try:
            return TypeAdapter(wanted).validate_python(json.JSONDecoder().raw_decode(reply, start.start())[0])
        except (ValueError, RecursionError):
            pass
    raise ValueError(
        f"The model's reply is not {'one of' if isinstance(kind, list) else 'a'} {kind}: {clip(reply, 200)!r}"
    )


def _within(prompt: str, limit: int) -> str:
    """Cut the tool results in a prompt, but never the plan's own words."""
    given = iter(shares([size(part) for part in _DATA.findall(prompt)], limit))
    question = _DATA.sub("", prompt)
    return _DATA.sub(lambda part: quote(excerpt(part[1], max(next(given), 40), question)), prompt)


def _grammar(kind: str | list[Any]) -> dict[str, Any]:
    if isinstance(kind, list):
        return {"grammar": "root ::= " + " | ".join(json.dumps(to_text(choice), ensure_ascii=False) for choice in kind)}
    return {"grammar": f"root ::= {_GRAMMARS[kind]}"} if kind in _GRAMMARS else {}
