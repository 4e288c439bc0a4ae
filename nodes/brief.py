"""What a prompt is written from, and what comes out."""

from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from langchain_core.messages import BaseMessage

from ..tools.spec import ToolSpec


@dataclass(frozen=True)
class Brief:
    request: str
    tools: list[ToolSpec]
    history: list[BaseMessage] = field(default_factory=list)  # Earlier turns, already within their budget.
    instructions: str | None = None  # The caller's system prompt.
    known: dict[str, str] = field(default_factory=dict)  # Results that a plan may use by name, with their shapes.
    feedback: str = ""  # For a replan or a repair: what has been done, and what is wrong.
    can_replan: bool = False
    now: datetime = field(default_factory=datetime.now)
    attachments: list[Any] = field(default_factory=list)  # The request's images and files, as content blocks.
    has_more_tools: bool = False


@dataclass(frozen=True)
class ModelRequest:
    messages: list[BaseMessage]
    options: dict[str, Any] = field(default_factory=dict)
