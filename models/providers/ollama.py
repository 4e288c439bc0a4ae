"""What Ollama needs: it silently cuts a prompt to its context size, and reloads a model whenever that size changes."""

import re
import threading
from typing import Any

from langchain_core.exceptions import ContextOverflowError
from langchain_core.messages import BaseMessage
from langchain_core.utils.function_calling import convert_to_openai_tool

from ..tokens import estimate_tokens

KIND = "chat-ollama"
_SMALLEST_CONTEXT = 8192
_REPLY_TOKENS = 4096
_SINGLE_TOKENS = re.compile(r"[\d\W]")
_sizes: dict[tuple[str | None, str], int] = {}  # By server and model, for every agent in the process.
_sizing = threading.Lock()


def fitted(
    chat: Any, messages: list[BaseMessage], options: dict[str, Any], tools: list[Any] | None
) -> tuple[Any, dict[str, Any]]:
    """The model and the call's options, with a context that holds the prompt and a reply."""
    # The client takes sampling options only as fields, or as one table that replaces all the fields.
    options = {"num_predict" if name == "max_tokens" else name: value for name, value in options.items()}
    fields = {name: options.pop(name) for name in options.keys() & type(chat).model_fields.keys() - {"stop"}}
    chat, table = chat.model_copy(update=fields), options.get("options")
    given = {"num_ctx": chat.num_ctx, "num_predict": chat.num_predict} | (table or {})
    parts = [f"{message.text}{getattr(message, 'tool_calls', '') or ''}" for message in messages]
    text = "".join([*parts, *(str(convert_to_openai_tool(tool)) for tool in tools or options.get("tools") or ())])
    tokens = estimate_tokens(text) + 4 * len(messages)
    if size := given["num_ctx"]:
        if tokens > size:
            raise ContextOverflowError(f"It has about {tokens:,} tokens, and num_ctx is {size:,}")
    else:
        # The estimate must not be low, and digits and punctuation often take a token each.
        tokens += len(_SINGLE_TOKENS.findall(text.replace(" ", "")))
        size = _grown((chat.base_url, chat.model), tokens + (max(given["num_predict"] or 0, 0) or _REPLY_TOKENS))
    chat.num_ctx = size
    return chat, options if table is None else options | {"options": {**table, "num_ctx": size}}


def _grown(model: tuple[str | None, str], needed: int) -> int:
    """Sizes double and never shrink, so that reloads are few."""
    with _sizing:
        _sizes[model] = max(_sizes.get(model, _SMALLEST_CONTEXT), 1 << (needed - 1).bit_length())
        return _sizes[model]
