"""From a model's name to a chat model."""

import os
from typing import Any

from langchain_core.language_models import BaseChatModel

from ..configs import Settings, UsageError
from .local import LocalModel

_FORMS = "Use 'local', 'local:<GGUF file, hub repo or llama.cpp URL>' or 'provider:name', such as 'openai:gpt-5-mini'."


def load_model(model: str | BaseChatModel, settings: Settings | None = None) -> BaseChatModel:
    """Return the chat model that `model` names. A local one downloads and starts on its first call, not here."""
    if isinstance(model, BaseChatModel):
        return model
    if not isinstance(model, str):
        raise UsageError(f"The model must be a chat model or a name, not a {type(model).__name__}. {_FORMS}")
    settings = settings or Settings()
    provider, _, name = model.partition(":")
    if provider == "local":
        return LocalModel.named(name, settings.local_context)
    if not name:
        raise UsageError(f"Unknown model '{model}'. {_FORMS}")

    from langchain.chat_models import init_chat_model

    options = _openai_options(settings) if provider == "openai" else {}
    try:
        return init_chat_model(name, model_provider=provider, **options)
    except Exception as error:  # A missing package, an unknown provider and a missing key each have their own type.
        raise UsageError(f"Cannot use the model '{model}': {' '.join(str(error).split())}") from error


def _openai_options(settings: Settings) -> dict[str, Any]:
    base_url = os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE")
    key = os.environ.get("OPENAI_API_KEY")
    if not key and not base_url:
        raise UsageError("OPENAI_API_KEY is not set. Set it, set OPENAI_BASE_URL for another server, or use 'local'.")
    return {
        "base_url": base_url,
        "api_key": key or "none",  # Self-hosted servers often need no key, but the client insists on one.
        "stream_usage": True,
        "timeout": settings.model_timeout,
        "max_retries": 0,  # Planfold retries, so that budgets and the record see every attempt.
    }
