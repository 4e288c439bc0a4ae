"""How many tokens a model can be shown."""

from .client import Client
from .local.chat import LocalModel
from .providers import ollama

DEFAULT_WINDOW = 128_000
_OLLAMA_WINDOW = 32_768  # Its context takes the memory of the user's own machine.


def window_of(client: Client) -> int:
    chat = client.chat
    if isinstance(chat, LocalModel):
        return chat.context
    declared = (getattr(chat, "profile", None) or {}).get("max_input_tokens")
    if client.kind == ollama.KIND:
        return client.bound.get("num_ctx") or getattr(chat, "num_ctx", None) or declared or _OLLAMA_WINDOW
    return declared or DEFAULT_WINDOW
