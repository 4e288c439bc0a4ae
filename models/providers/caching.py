"""Asks a provider to cache a prompt, in the one way that it accepts."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage, SystemMessage

_CONTROL, _POINT, _KEY = "cache_control", "cachePoint", "prompt_cache_key"
_BREAKPOINT = "prompt_cache_breakpoint"
_MOST_MARKS = 4
# The fields in which clients keep what they add to every request.
_OPTION_FIELDS = ("model_kwargs", "extra_body", "additional_model_request_fields", "system")

Request = tuple[list[BaseMessage], dict[str, Any]]


class Caching:
    """For a model that caches unasked, or not at all."""

    def apply(self, messages: list[BaseMessage], options: dict[str, Any]) -> Request:
        """The messages and options to send. Those given are never changed."""
        return messages, options


def caching_for(chat: BaseChatModel, kind: str, name: str) -> Caching:
    policy = (chat.profile or {}).get("cache")
    if policy is False:
        return Caching()
    own = [getattr(chat, field, None) for field in _OPTION_FIELDS]
    explicit = (policy or {}).get("explicit")
    if kind == "openai-chat":
        own.append({"prompt_cache_options": getattr(chat, "prompt_cache_options", None)})
        return _OpenAI(own, takes_breakpoints=bool(explicit)) if _reaches_openai(chat) else Caching()
    details = explicit if isinstance(explicit, dict) else {}
    limit = details.get("max_breakpoints", _MOST_MARKS)
    if kind == "amazon_bedrock_converse_chat" or getattr(chat, "beta_use_converse_api", False):
        # Without targets, a profile describes the marks of another of Bedrock's APIs.
        takes_points = explicit is True or {"system", "messages"} <= set(details.get("targets", ()))
        return _Marks(_POINT, limit, own) if takes_points else Caching()
    if kind == "amazon_bedrock_chat":
        return _Marks(_CONTROL, limit, own) if explicit and "anthropic" in name else Caching()
    # Every Claude that Anthropic serves caches, listed or not. On Bedrock, old ones refuse a mark.
    if "anthropic" in kind and (explicit or (name.startswith("claude") and "bedrock" not in kind)):
        return _Marks(_CONTROL, limit, own, ("text", "image", "document", "file"))
    return Caching()


def without_foreign_marks(kind: str, messages: list[BaseMessage], options: dict[str, Any]) -> Request:
    """For a model that stands in for another provider's. It may refuse a request with that one's marks."""
    own = {"openai-chat": _KEY, "amazon_bedrock_converse_chat": _POINT, "amazon_bedrock_chat": _CONTROL}
    foreign = {_CONTROL, _POINT, _KEY} - {own.get(kind, _CONTROL if "anthropic" in kind else None)}
    foreign |= {_BREAKPOINT} if _KEY in foreign else set()
    for key in foreign:
        messages = [_unmarked(key, message) if any(_find(key, message.content)) else message for message in messages]
    return messages, {name: value for name, value in options.items() if name not in foreign}


def _unmarked(key: str, message: BaseMessage) -> BaseMessage:
    blocks = [_without(key, block) for block in _blocks(message) if key != _POINT or not any(_find(key, block))]
    return message.model_copy(update={"content": blocks})


def _reaches_openai(chat: BaseChatModel) -> bool:
    """The clients know where they send to, whether an argument, a variable or a gateway decided it."""
    urls = [getattr(getattr(chat, name, None), "base_url", None) for name in ("root_client", "root_async_client")]
    return all(f".{getattr(url, 'host', '')}".endswith(".api.openai.com") for url in urls)


@dataclass(frozen=True)
class _OpenAI(Caching):
    """OpenAI caches unasked. The key sends prompts that begin alike to the same machine.

    From GPT-5.6 it matches only at breakpoints, and sets its own at the last message. So without one after the system
    message, a new conversation would share nothing with the others.
    """

    model_options: list[Any]
    takes_breakpoints: bool

    def apply(self, messages: list[BaseMessage], options: dict[str, Any]) -> Request:
        if not messages or not isinstance(messages[0], SystemMessage):
            return messages, options
        settings = [*self.model_options, options]
        if not any(_find(_KEY, settings)):
            digest = hashlib.sha256(messages[0].text.encode(errors="replace")).hexdigest()
            options = options | {_KEY: digest[:32]}
        is_left_to_caller = "explicit" in _find("mode", list(_find("prompt_cache_options", settings)))
        if self.takes_breakpoints and not is_left_to_caller:
            messages = [self._marked(messages[0], messages), *messages[1:]]
        return messages, options

    def _marked(self, system: BaseMessage, messages: list[BaseMessage]) -> BaseMessage:
        blocks = _blocks(system)
        used = len(list(_find(_BREAKPOINT, [message.content for message in messages]))) + 1  # One is OpenAI's own.
        if used >= _MOST_MARKS or not blocks or not blocks[-1].get("text") or any(_find(_BREAKPOINT, blocks[-1])):
            return system
        return system.model_copy(update={"content": [*blocks[:-1], blocks[-1] | {_BREAKPOINT: {"mode": "explicit"}}]})


@dataclass(frozen=True)
class _Marks(Caching):
    """Marks the ends of the system message and of the last one, with the marks that the caller has left unused."""

    key: str
    limit: int
    model_options: list[Any]
    markable: tuple[str, ...] = ("text",)  # Bedrock refuses a mark after most media.

    def apply(self, messages: list[BaseMessage], options: dict[str, Any]) -> Request:
        if not messages:
            return messages, options
        settings = [*self.model_options, options]
        contents = [_blocks(message) for message in messages]
        system_end = next((n for n, m in enumerate(messages) if not isinstance(m, SystemMessage)), len(messages)) - 1
        free = self.limit - len(list(_find(self.key, [settings, contents])))
        # As an option of the request, cache_control has the client or the service mark the end.
        automatic = [part[_CONTROL] for part in settings if isinstance(part, dict) and part.get(_CONTROL)]
        if free < 0:
            self._drop(-free, [*contents[system_end + 1 :], *contents[: system_end + 1]])
        elif not (self.key == _POINT and options.get(_CONTROL)):  # With that, Bedrock's client marks both ends.
            for end in [len(messages) - 1] * (not automatic) + [system_end] * (system_end >= 0):
                if free and self._mark(contents[end], [*_find(self.key, contents[end + 1 :]), *automatic]):
                    free -= 1
        return [
            message if blocks == _blocks(message) else message.model_copy(update={"content": blocks})
            for message, blocks in zip(messages, contents, strict=True)
        ], options

    def _mark(self, blocks: list[dict[str, Any]], later_marks: list[Any]) -> bool:
        end = max((n for n, block in enumerate(blocks) if self._is_markable(block)), default=None)
        if end is None or any(_find(self.key, blocks[end:])):
            return False
        # A mark may not expire before one that follows it.
        lifetime = {"ttl": "1h"} if "1h" in _find("ttl", later_marks) else {}
        if self.key == _POINT:
            blocks.insert(end + 1, {_POINT: {"type": "default", **lifetime}})
        else:
            blocks[end] = blocks[end] | {_CONTROL: {"type": "ephemeral", **lifetime}}
        return True

    def _is_markable(self, block: dict[str, Any]) -> bool:
        return block.get("type") in self.markable and bool(str(block.get("text", "media")).strip())

    def _drop(self, excess: int, contents: list[list[dict[str, Any]]]) -> None:
        """A caller who marks every request outgrows the limit, and the provider would refuse the whole prompt."""
        for blocks in contents:
            kept = []
            for block in blocks:
                if excess > 0 and (count := len(list(_find(self.key, block)))):
                    excess -= count
                    kept += [] if self.key == _POINT else [_without(self.key, block)]
                else:
                    kept.append(block)
            blocks[:] = kept


def _blocks(message: BaseMessage) -> list[dict[str, Any]]:
    parts = [message.content] if isinstance(message.content, str) else message.content
    return [{"type": "text", "text": part} if isinstance(part, str) else part for part in parts]


def _find(key: str, value: Any) -> Iterator[Any]:
    """What is set under the key, at any depth: a mark may be in a block's extras, a tool result or a tool."""
    if isinstance(value, dict):
        if value.get(key):
            yield value[key]
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from _find(key, item)


def _without(key: str, value: Any) -> Any:
    if isinstance(value, dict):
        return {name: _without(key, item) for name, item in value.items() if name != key}
    return [_without(key, item) for item in value] if isinstance(value, list) else value
