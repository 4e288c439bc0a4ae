"""`llm(prompt, type=...)`: ReWOO's model worker, whose reply becomes a typed value."""

import json
import math
import re
from dataclasses import replace
from decimal import Decimal
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage
from pydantic import TypeAdapter

from ...models.providers.reasoning import has_tags
from ...models.reply import Reply
from ...models.streaming import Prompt
from ...plan.errors import clip
from ...plan.values import to_text
from ...prompts.instructions import Prompter, wanted_reply
from .model_calls import ModelCaller

_TRIES = 3
_FENCED = re.compile(r"```(?:\w*\n)?(.*?)```", re.DOTALL)
_WRAPPED = re.compile(r"""(\*\*|[*`"'])(.+)\1|(.*[^.])\.""", re.DOTALL)
_NUMBER = re.compile(r"[-+]?(?:\d+(?:\.\d+)?|\.\d+)(?:[eE][-+]?\d{1,3})?", re.ASCII)
# Not "1,200" for a float, which in many countries is 1.2.
_GROUPED = {
    "int": re.compile(r"-?[1-9]\d{0,2}(?:,\d{3})+"),
    "float": re.compile(r"-?[1-9]\d{0,2}(?:(?:,\d{3})+\.\d+|(?:,\d{3}){2,})"),
}
_TRUTH = {"yes": True, "true": True, "no": False, "false": False}
_PLAIN: dict[str, Any] = {"str": str, "int": int, "float": float, "bool": bool, "dict": dict, "list": list}


async def ask_llm(models: ModelCaller, text: str, kind: str | list[Any], system_prompt: str | None) -> Any:
    corrections: list[BaseMessage] = []

    def write(prompter: Prompter, share: float) -> Prompt:
        prompt = prompter.llm_step(text, kind, system_prompt)
        return replace(prompt, messages=[*prompt.messages, *corrections])

    wanted = wanted_reply(kind)
    said = ""
    for _ in range(_TRIES):
        reply = await models.call("llm", write)
        if reply.cut:
            raise ValueError(f"The reply is not whole: {reply.cut}.")
        said = _without_reasoning(reply, text)
        try:
            return read_typed(said, kind)
        except (ValueError, RecursionError):
            fault = f"That reply, taken as a whole, is not {wanted}. Reply with only that, and no other word."
            corrections += [AIMessage(said or "(nothing)"), HumanMessage(fault)]
    raise ValueError(f"Asked {_TRIES} times, the model did not reply with only {wanted}: {clip(said, 200)!r}")


def _without_reasoning(reply: Reply, prompt: str) -> str:
    """Only what stands before the value is surely reasoning, and only if the prompt gave no such tags to repeat."""
    whole = str(reply.message.text).strip()
    said = reply.text.strip()
    if said != whole and (has_tags(prompt) or not said or not whole.endswith(said)):
        raise ValueError(
            "The reply has <think> tags that may be reasoning or part of the value. Take such tags out of the prompt."
        )
    return said


def read_typed(reply: str, kind: str | list[Any]) -> Any:
    """The whole reply must be the value: "Not spam" is not "spam". Raises ValueError otherwise."""
    if kind == "str":
        return reply
    forms = _unwrapped(reply)
    if isinstance(kind, list):
        return _choice(forms, kind)
    if kind == "bool":
        return _TRUTH[_choice(forms, list(_TRUTH))]
    if kind in ("int", "float"):
        return _number(forms[-1], kind)
    outer, _, inner = kind.removesuffix("]").partition("[")
    wanted = _PLAIN[outer][_PLAIN[inner]] if inner else _PLAIN[outer]
    data = json.loads(forms[-1], parse_float=_finite, parse_constant=_finite, object_pairs_hook=_distinct)
    return TypeAdapter(wanted).validate_python(data, strict=True)


def _unwrapped(reply: str) -> list[str]:
    """The reply, and then without each fence, pair of quotes, emphasis or full stop around it."""
    fenced = _FENCED.fullmatch(reply)
    forms = [reply, fenced[1].strip()] if fenced else [reply]
    while len(forms) < 6 and (wrapped := _WRAPPED.fullmatch(forms[-1])):
        forms.append((wrapped[2] or wrapped[3]).strip())
    return forms


def _choice(forms: list[str], choices: list[Any]) -> Any:
    for fold in (str, str.casefold):
        for form in forms:
            named = [choice for choice in choices if fold(form) in (fold(to_text(choice)), fold(str(choice)))]
            if len(set(map(repr, named))) == 1:
                return named[0]
    raise ValueError("It is none of the choices.")


def _number(text: str, kind: str) -> int | float:
    digits = text.replace(",", "") if _GROUPED[kind].fullmatch(text) else text
    if not _NUMBER.fullmatch(digits):
        raise ValueError("It is not a number.")
    if kind == "float":
        return _finite(digits)
    number = Decimal(digits)
    if number != int(number) or re.search(r"\.\d{3}$", digits):  # "2.000" may be two thousand.
        raise ValueError("It is not a whole number.")
    return int(number)


def _finite(digits: str) -> float:
    if not math.isfinite(float(digits)):
        raise ValueError("It is not a finite number.")
    return float(digits)


def _distinct(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(dict(pairs)) < len(pairs):
        raise ValueError("It has a key twice.")
    return dict(pairs)
