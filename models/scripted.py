"""A chat model that streams prepared replies, for testing graphs with no network."""

import asyncio
import time
from collections.abc import AsyncIterator, Callable, Iterator, Sequence
from typing import Any

from langchain_core.language_models import BaseChatModel, LanguageModelInput
from langchain_core.language_models.chat_models import generate_from_stream
from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage
from langchain_core.outputs import ChatGenerationChunk, ChatResult
from langchain_core.runnables import Runnable
from langchain_core.utils.function_calling import convert_to_openai_tool
from pydantic import Field

Piece = str | float | Exception
Reply = str | Exception | Sequence[Piece]


class ScriptedModel(BaseChatModel):
    """Gives `replies` in order, or calls `replies(prompt)` for each.

    A reply is text, which streams line by line, or an exception to raise, or a list of pieces: text to stream,
    seconds to pause and exceptions. `prompts` holds the text of every prompt received.
    """

    replies: Any
    prompts: list[str] = Field(default_factory=list)

    def __init__(self, replies: Sequence[Reply] | Callable[[str], Reply], **fields: Any) -> None:
        fields["replies"] = replies if callable(replies) else list(replies)
        super().__init__(**fields)

    @property
    def _llm_type(self) -> str:
        return "scripted"

    def bind_tools(
        self, tools: Sequence[Any], *, tool_choice: Any = None, **kwargs: Any
    ) -> Runnable[LanguageModelInput, AIMessage]:
        """The same script and `prompts`. Callbacks see the tools, as they would with a provider's model."""
        choice = {} if tool_choice is None else {"tool_choice": tool_choice}
        return self.bind(tools=[convert_to_openai_tool(tool) for tool in tools], **choice, **kwargs)

    def _pieces(self, messages: list[BaseMessage]) -> Sequence[Piece]:
        prompt = "\n\n".join(message.text for message in messages)
        self.prompts.append(prompt)
        if not callable(self.replies) and not self.replies:
            raise AssertionError(f"The script has no reply left for model call {len(self.prompts)}.")
        reply: Any = self.replies(prompt) if callable(self.replies) else self.replies.pop(0)
        if isinstance(reply, str):
            return reply.splitlines(keepends=True) or [""]
        return [reply] if isinstance(reply, Exception) else reply

    def _generate(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **kwargs: Any
    ) -> ChatResult:
        return generate_from_stream(self._stream(messages))

    def _stream(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **kwargs: Any
    ) -> Iterator[ChatGenerationChunk]:
        for piece in self._pieces(messages):
            if isinstance(piece, int | float):
                time.sleep(piece)
            else:
                yield _chunk(piece)

    async def _astream(
        self, messages: list[BaseMessage], stop: list[str] | None = None, run_manager: Any = None, **kwargs: Any
    ) -> AsyncIterator[ChatGenerationChunk]:
        for piece in self._pieces(messages):
            if isinstance(piece, int | float):
                await asyncio.sleep(piece)
            else:
                yield _chunk(piece)


def _chunk(piece: str | Exception) -> ChatGenerationChunk:
    if isinstance(piece, Exception):
        raise piece
    return ChatGenerationChunk(message=AIMessageChunk(content=piece))
