"""Counts the tokens of requests and replies, in one way for every system."""

from functools import cache, lru_cache
from os.path import commonprefix
from typing import Any

from huggingface_hub import hf_hub_download
from tokenizers import Tokenizer

from benchmarks.peers.cases import compact
from benchmarks.peers.model import text_of

TOKENIZER = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
FRAME = 4
"""Tokens that a chat template puts around a message, a tool definition or a tool call."""


@cache
def tokenizer() -> Any:
    return Tokenizer.from_file(hf_hub_download(TOKENIZER, "tokenizer.json")).compile()


@lru_cache(maxsize=50_000)
def count(text: str) -> int:
    return len(tokenizer().encode(text, add_special_tokens=False).ids)


def blocks(request: dict[str, Any]) -> list[str]:
    """The prompt in the order that providers cache it: tool definitions, as JSON with no spaces, then messages."""
    functions = (tool["function"] for tool in request.get("tools") or ())
    found = [compact({key: f[key] for key in ("name", "description", "parameters") if key in f}) for f in functions]
    for message in request["messages"]:
        if text := text_of(message):
            found.append(text)
        found += [call["function"]["name"] + call["function"]["arguments"] for call in message.get("tool_calls") or ()]
    return found


def prompt_tokens(prompt: list[str]) -> int:
    return sum(FRAME + count(block) for block in prompt)


def cacheable_tokens(prompt: list[str], earlier: list[list[str]]) -> int:
    """The longest start that the prompt shares with an earlier one."""
    return max((_shared_tokens(prompt, other) for other in earlier), default=0)


def _shared_tokens(prompt: list[str], other: list[str]) -> int:
    for n, (ours, theirs) in enumerate(zip(prompt, other, strict=False)):
        if ours != theirs:
            return prompt_tokens(prompt[:n]) + count(commonprefix([ours, theirs]))  # noqa: RUF071 (text, not paths)
    return prompt_tokens(prompt[: len(other)])
