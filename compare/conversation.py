"""A logged conversation, cut into turns."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from ..prompts.exchanges import calls_made
from .messages import UnreadableError


@dataclass(frozen=True)
class Unreadable:
    where: str
    """Such as "line 7" or "thread 12"."""
    cause: str


@dataclass(frozen=True, eq=False)
class LoggedCall:
    tool: str
    args: dict[str, Any]
    result: ToolMessage | None
    reply: int
    """Which of the turn's replies made it. The calls of one reply have no order."""


@dataclass(frozen=True)
class Turn:
    number: int
    messages: Sequence[BaseMessage]
    """Of the whole conversation."""
    start: int
    """Where the request ends, and the logged agent's work begins."""
    stop: int

    @property
    def history(self) -> list[BaseMessage]:
        """With the request. These are copies, since a graph gives ids to the messages that it is handed."""
        return [message.model_copy(update={"id": None}) for message in self.messages[: self.start]]

    @property
    def request(self) -> str:
        return next(one.text for one in reversed(self.messages[: self.start]) if isinstance(one, HumanMessage))

    @property
    def work(self) -> Sequence[BaseMessage]:
        return self.messages[self.start : self.stop]

    @property
    def answer(self) -> str:
        return self.work[-1].text if self.work else ""

    @property
    def calls(self) -> list[LoggedCall]:
        return [
            LoggedCall(call["name"], call["args"], result, number)
            for number, (_, made) in enumerate(calls_made(self.work))
            for call, result in made
        ]


@dataclass(frozen=True)
class Conversation:
    where: str
    system_prompt: str | None
    turns: list[Turn]


def conversation_of(where: str, messages: list[BaseMessage]) -> Conversation:
    leading = next((n for n, message in enumerate(messages) if not isinstance(message, SystemMessage)), len(messages))
    system_prompt = "\n\n".join(message.text for message in messages[:leading])
    rest = messages[leading:]
    bounds: list[list[int]] = []
    for place, message in enumerate(rest):
        has_work = bool(bounds) and bounds[-1][0] < bounds[-1][1]
        if isinstance(message, HumanMessage) and (has_work or not bounds):
            bounds.append([place + 1, place + 1])
        elif bounds and isinstance(message, AIMessage | ToolMessage):
            bounds[-1][1] = place + 1
        elif bounds and not has_work:  # The request goes on.
            bounds[-1] = [place + 1, place + 1]
    if not bounds:
        raise UnreadableError("it has no message from the user")
    turns = [Turn(number, rest, start, stop) for number, (start, stop) in enumerate(bounds, 1)]
    return Conversation(where, system_prompt or None, turns)
