"""`llm(prompt, type=...)`: ReWOO's model worker, whose reply becomes a typed value."""

import json
import re
from typing import Any

from pydantic import TypeAdapter

from ..plan.errors import clip
from ..plan.values import to_text
from .model_calls import ModelCaller

_NUMBER = re.compile(r"-?(?:\d{1,3}(?:,\d{3})+|\d+)(?:\.\d+)?(?:[eE][-+]?\d{1,3})?")
_PLAIN = {"str": str, "int": int, "float": float, "bool": bool, "dict": dict, "list": list}


async def ask_llm(models: ModelCaller, text: str, kind: str | list[Any], system_prompt: str | None) -> Any:
    reply = await models.call("llm", lambda prompter, _: prompter.llm_step(text, kind, system_prompt))
    if reply.cut:
        raise ValueError(f"The reply is not whole: {reply.cut}.")
    return read_typed(reply.text.strip(), kind)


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
