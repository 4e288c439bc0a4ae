"""From a model's name to a chat model."""

import os
from contextlib import suppress
from typing import Any, TypeVar

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import Runnable
from pydantic import ValidationError

from ..configs import Settings, UsageError
from ..configs.errors import did_you_mean
from ..configs.model_options import options_for
from ..configs.secrets import Redactor
from .langgraph_compat import infer_provider
from .local.chat import LocalModel

_FORMS = "Use 'local', 'local:<GGUF file, hub repo or llama.cpp URL>' or 'provider:name', such as 'openai:gpt-6-luna'."
# Planfold retries, and knows what will not pass. Google's client counts attempts, and takes 0 for its default.
_NO_RETRIES = {"anthropic": 0, "azure_openai": 0, "bedrock": 0, "bedrock_converse": 0, "google_genai": 1}
_Chat = TypeVar("_Chat", bound=Runnable[Any, Any])


def load_model(model: str | _Chat, settings: Settings | None = None) -> BaseChatModel | _Chat:
    """Return the chat model that `model` names. A local one downloads and starts on its first call, not here."""
    if isinstance(model, Runnable):
        return model
    if not isinstance(model, str):
        raise UsageError(f"The model must be a chat model or a name, not a {type(model).__name__}. {_FORMS}")
    settings = settings or Settings()
    tables = (name for name, value in settings.model_options.items() if isinstance(value, dict))
    options = options_for(model, settings.model_options, set(filter(_is_a_models_name, tables)))
    provider, name = _split(model)
    if provider == "local":
        return LocalModel.named(name, settings.local_context, options)

    from langchain.chat_models import init_chat_model

    given: dict[str, Any] = _openai_options(settings, options) if provider == "openai" else options
    if provider in _NO_RETRIES and not options.keys() & {"retries", "config"}:
        given = {"max_retries": _NO_RETRIES[provider]} | given
    try:
        chat = init_chat_model(name, model_provider=provider, **given)
    except Exception as error:  # A missing package, an unknown provider and a missing key each have their own type.
        raise UsageError(f"Cannot use the model '{model}': {_cause(error)}") from None
    _refuse_ignored(chat, model, options)
    return chat


def _is_a_models_name(name: str) -> bool:
    try:
        return bool(infer_provider(name))
    except ValueError:
        return False


def _split(model: str) -> tuple[str, str]:
    prefix, _, name = model.partition(":")
    if prefix == "local":
        return prefix, name
    provider = prefix.replace("-", "_").lower()
    with suppress(ValueError):
        if name and infer_provider(f"{provider}:{name}") == (name, provider):
            return provider, name
    with suppress(ValueError):  # A bare name can hold a colon too, as Bedrock's do.
        name, provider = infer_provider(model)
    if not name:
        raise UsageError(f"Unknown model '{model}'. {_FORMS}")
    return provider, name


def _openai_options(settings: Settings, options: dict[str, Any]) -> dict[str, Any]:
    base_url = options.get("base_url") or os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE")
    key = options.get("api_key") or os.environ.get("OPENAI_API_KEY")
    if not key and not base_url:
        raise UsageError("OPENAI_API_KEY is not set. Set it, set OPENAI_BASE_URL for another server, or use 'local'.")
    aliases = {"openai_api_base": "base_url", "openai_api_key": "api_key", "request_timeout": "timeout"}
    if used := aliases.keys() & options.keys():  # Ours would win over them without a word.
        raise UsageError(f"Write the model option '{min(used)}' as '{aliases[min(used)]}'.")
    return {
        "base_url": base_url,
        "api_key": key or "none",  # Self-hosted servers often need no key, but the client insists on one.
        "stream_usage": True,
        "timeout": settings.model_timeout,
        "max_retries": 0,  # Planfold retries, so that budgets and the record see every attempt.
    } | options


def _cause(error: Exception) -> str:
    if isinstance(error, ValidationError):  # Its own text quotes the input, which may hold part of a key.
        problem = error.errors()[0]
        return Redactor().error(f"{'.'.join(map(str, problem['loc']))} {problem['msg']}".strip())
    return Redactor().error(" ".join(str(error).split()))


def _refuse_ignored(chat: Any, model: str, options: dict[str, Any]) -> None:
    """Most clients pass an option that they do not know on to the server. The others would drop it without a word."""
    fields = getattr(type(chat), "model_fields", {})
    if fields.keys() & {"model_kwargs", "additional_model_request_fields"}:
        return
    known = {*fields, *(field.alias for field in fields.values() if field.alias)}
    if unknown := sorted(options.keys() - known):
        hint = did_you_mean(unknown[0], known) or " Remove it, or put it in a table under another model's name."
        raise UsageError(f"The model '{model}' has no option '{unknown[0]}'.{hint}")
