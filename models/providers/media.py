"""Keeps a request's images and files within its provider's limits. One that is refused would end the whole thread."""

import re
import sys
from dataclasses import dataclass, replace
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage

Block = dict[str, Any]

_KINDS = ("image", "file", "audio", "video")
_COMMON_FORMATS = ("image/png", "image/jpeg", "image/webp")
_UNDECODED_FORMATS = ("image/heic", "image/heif")
_MARKS = ("cache_control", "prompt_cache_breakpoint")
_MANY = 20  # Above this many images, Claude takes only smaller ones.


@dataclass(frozen=True)
class Limits:
    """Sizes are in characters of base64."""

    count: int = 500
    files: int = sys.maxsize
    request_size: int = 48_000_000
    image_size: int = 20_000_000
    file_size: int = sys.maxsize
    side: int = 8000
    side_among_many: int = 8000
    formats: tuple[str, ...] = (*_COMMON_FORMATS, "image/gif")
    takes_urls: bool = True
    has_named_documents: bool = False
    is_known: bool = True
    """Otherwise the model may take what Pillow cannot read."""


_CLAUDE = Limits(count=100, request_size=31_000_000, image_size=5_000_000, side_among_many=2000)
_BEDROCK = replace(_CLAUDE, count=20, request_size=19_000_000, takes_urls=False)
_CONVERSE = replace(_BEDROCK, files=5, file_size=6_000_000, has_named_documents=True)
_GEMINI = Limits(request_size=19_000_000, image_size=7_000_000, formats=(*_COMMON_FORMATS, *_UNDECODED_FORMATS))


def limits_for(chat: Any, kind: str, name: str) -> Limits:
    if kind == "amazon_bedrock_converse_chat" or getattr(chat, "beta_use_converse_api", False):
        return _CONVERSE
    if "bedrock" in kind:
        return _BEDROCK
    # By name too, since a gateway passes on its provider's refusal.
    if "anthropic" in kind or "claude" in name:
        return _CLAUDE
    if "google" in kind or "gemini" in name:
        return _GEMINI
    return Limits(is_known="openai" in kind)


def has_media(messages: list[BaseMessage]) -> bool:
    return bool(_media_in(messages))


def within_limits(messages: list[BaseMessage], limits: Limits) -> list[BaseMessage]:
    """The newest are kept. A note stands for each that is left out, and before each that was scaled down."""
    found = _media_in(messages)
    room = _Room(limits, len(found), sum(len(message.text.encode(errors="replace")) for message in messages))
    contents: dict[int, list[Any]] = {}
    for (number, place), media in reversed(found.items()):
        content = contents.setdefault(number, list(messages[number].content))
        content[place : place + 1] = room.admit(content[place], media)
    if limits.has_named_documents:
        _name_documents([contents[number] for number in sorted(contents)])
    return [
        message.model_copy(update={"content": contents[number]}) if number in contents else message
        for number, message in enumerate(messages)
    ]


def _media_in(messages: list[BaseMessage]) -> dict[tuple[int, int], Block]:
    """In LangChain's standard form, by message and place."""
    return {
        (number, place): media
        for number, message in enumerate(messages)
        if isinstance(message, HumanMessage) and isinstance(message.content, list)
        for place, block in enumerate(message.content)
        if (media := _as_media(block))
    }


def _as_media(block: Any) -> Block | None:
    if not isinstance(block, dict) or block.get("type") == "text":
        return None
    standard: list[Any] = HumanMessage([block]).content_blocks
    return standard[0] if standard and standard[0]["type"] in _KINDS else None


class _Room:
    """What is left of one request."""

    def __init__(self, limits: Limits, offered: int, text_size: int) -> None:
        self._limits = limits
        self._side = limits.side_among_many if min(offered, limits.count) > _MANY else limits.side
        self._count = limits.count
        self._files = limits.files
        self._size = limits.request_size - text_size

    def admit(self, block: Block, media: Block) -> list[Block]:
        """The blocks to send in this one's place."""
        limits = self._limits
        kind = media["type"]
        if not self._count or (kind == "file" and not self._files):
            return _left_out(kind, "the request cannot hold so many")
        if not limits.takes_urls and str(media.get("url")).startswith("http"):
            return _left_out(kind, "this provider does not fetch addresses")
        blocks = [block]
        data = media.get("base64") or ""
        if kind == "image" and data and not self._is_taken_unread(media):
            from .images import fitted_image  # Most runs need no Pillow.

            picture = fitted_image(data, self._side, limits.image_size, limits.formats)
            if not picture and limits.is_known:
                return _left_out(kind, "it cannot be read")
            if picture and (picture.base64, picture.mime_type) != (data, media.get("mime_type")):
                data = picture.base64
                marks = {key: block[key] for key in _MARKS if key in block}
                image = {"type": "image", "base64": data, "mime_type": picture.mime_type, **marks}
                blocks = [*_scaled(picture.original_size, picture.size), image]
        if kind == "file" and len(data) > limits.file_size:
            return _left_out(kind, "it is too large")
        if len(data) > self._size:
            return _left_out(kind, "the request would be too large")
        self._count -= 1
        self._files -= kind == "file"
        self._size -= len(data)
        return blocks

    def _is_taken_unread(self, media: Block) -> bool:
        return media.get("mime_type") in set(_UNDECODED_FORMATS) & set(self._limits.formats)


def _left_out(kind: str, reason: str) -> list[Block]:
    return [{"type": "text", "text": f"[The {kind} here cannot be shown to you: {reason}]"}]


def _scaled(before: tuple[int, int], after: tuple[int, int]) -> list[Block]:
    """A model that points at a place in a screenshot has to know."""
    note = f"[The next image was scaled down from {before[0]}x{before[1]} to {after[0]}x{after[1]} pixels]"
    return [{"type": "text", "text": note}] if before != after else []


def _name_documents(contents: list[list[Any]]) -> None:
    """Converse wants each to have a name of its own, with no full stop, and some text in the same message."""
    taken: set[str] = set()
    for content in contents:
        files = {place: media for place, block in enumerate(content) if (media := _as_file(block))}
        for place, media in files.items():
            given = {**media.get("extras", {}), **media}
            words = re.findall(r"[A-Za-z0-9()\[\]-]+", str(given.get("name") or given.get("filename") or ""))
            name = stem = " ".join(words)[:150].strip() or "document"
            copies = 1
            while name.lower() in taken:
                copies += 1
                name = f"{stem} ({copies})"
            taken.add(name.lower())
            if name != given.get("name"):
                content[place] = media | {"name": name}
        if files and not any(isinstance(block, str) or block.get("text", "").strip() for block in content):
            content.append({"type": "text", "text": "[Attached]"})


def _as_file(block: Any) -> Block | None:
    media = _as_media(block)
    return media if media and media["type"] == "file" and media.get("base64") else None
