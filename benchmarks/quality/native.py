"""The baseline for BFCL: the model's own function calling, with no Planfold."""

import json
import re
from functools import cache
from pathlib import Path
from typing import Any

from huggingface_hub import hf_hub_download
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage

from planfold.configs import PlanfoldError
from planfold.models.local.chat import LocalModel
from planfold.models.local.weights import DEFAULT_REPO

from .bfcl import CallingCase, Function, json_schema


@cache
def model_card_prompt() -> str:
    """SmolLM2's chat template has no tools. Its publisher gives a system prompt for them on the model card."""
    card = Path(hf_hub_download(DEFAULT_REPO, "README.md")).read_text(encoding="utf-8")
    if not (found := re.search(r'system_prompt = Template\("""(.*?)"""\)', card, re.DOTALL)):
        raise PlanfoldError(f"The model card of {DEFAULT_REPO} no longer gives a prompt for function calling.")
    return found[1]


def call_as_model_card(model: BaseChatModel, case: CallingCase) -> dict[str, Any]:
    tools = json.dumps([_declaration(function, function["name"]) for function in case.functions])
    reply = model.invoke([("system", model_card_prompt().replace("{{ tools }}", tools)), ("user", case.request)])
    return {"calls": read_tagged_calls(reply.text), "reply": reply.text} | tokens_of([reply])


def call_through_api(model: BaseChatModel, case: CallingCase) -> dict[str, Any]:
    own_names = {function["name"].replace(".", "_"): function for function in case.functions}  # APIs refuse dots.
    client = model.client if isinstance(model, LocalModel) else model
    reply = client.bind_tools([_declaration(function, name) for name, function in own_names.items()]).invoke(
        case.request
    )
    calls = [[own_names.get(call["name"], call)["name"], call["args"]] for call in reply.tool_calls]
    return {"calls": calls, "reply": reply.text} | tokens_of([reply])


def read_tagged_calls(reply: str) -> list[list[Any]]:
    """As on the leaderboard, a reply that cannot be read makes no calls."""
    tagged = re.search(r"<tool_call>(.*?)(?:</tool_call>|$)", reply, re.DOTALL)
    try:
        return [[call["name"], dict(call["arguments"])] for call in json.loads(tagged[1] if tagged else reply)]
    except (ValueError, TypeError, KeyError):
        return []


def tokens_of(replies: list[AIMessage]) -> dict[str, int]:
    counts = [reply.usage_metadata for reply in replies if reply.usage_metadata]
    return {
        "model_calls": len(replies),
        "input_tokens": sum(count["input_tokens"] for count in counts),
        "output_tokens": sum(count["output_tokens"] for count in counts),
    }


def _declaration(function: Function, name: str) -> dict[str, Any]:
    described = {
        "name": name,
        "description": function["description"],
        "parameters": json_schema(function["parameters"]),
    }
    return {"type": "function", "function": described}
