"""What a prompt is written from."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from functools import cached_property
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from ..configs.secrets import Redactor
from ..plan.schedule.report import Origin, PlanReport
from ..tools.core.spec import ToolSpec
from .excerpt import excerpt, size
from .exchanges import Exchange
from .folding import room_for_words


@dataclass(frozen=True)
class Situation:
    request: str
    tools: list[ToolSpec]  # Those chosen for the plan in hand, best first.
    named: Sequence[ToolSpec] = ()  # Those of which only the names are shown.
    messages: Sequence[BaseMessage] = ()
    exchanges: Sequence[Exchange] = ()  # Of this run, that no message holds yet.
    system: SystemMessage | None = None
    catalogue: Sequence[ToolSpec] = ()  # All that a plan may call.
    known: Mapping[str, str] = field(default_factory=dict)  # Results that a plan may use by name, with their shapes.
    plans: Sequence[PlanReport] = ()
    origin: Origin = "planner"  # With `reason`, why the planner is asked.
    reason: str = ""
    why_unclear: str = ""  # Why the last reply was neither run nor shown.
    is_joining: bool = False
    can_replan: bool = False
    has_llm: bool = True
    now: datetime = field(default_factory=datetime.now)
    share: float = 1  # Of the model's window: less than 1 after a prompt was too long.

    @cached_property
    def system_messages(self) -> list[BaseMessage]:
        return [*filter(None, [self.system]), *(m for m in self.messages if isinstance(m, SystemMessage))]

    @cached_property
    def system_prompt(self) -> str | None:
        return "\n".join(message.text for message in self.system_messages) or None

    def history(self, room: int, most_answers: int) -> list[BaseMessage]:
        """For a model with little room, in bytes: the user's earlier messages, and the latest answers that fit."""
        request = last_request(self.messages)
        redact = Redactor()
        earlier = [message for message in self.messages if message is not request and message.text]
        asked = {n: redact(str(one.text)) for n, one in enumerate(earlier) if isinstance(one, HumanMessage)}
        limits = room_for_words([size(text) for text in asked.values()], room)
        kept: dict[int, BaseMessage] = {
            n: HumanMessage(excerpt(text, limit))
            for (n, text), limit in zip(asked.items(), limits, strict=True)
            if limit
        }
        room -= sum(limits)
        answers = [n for n, one in enumerate(earlier) if isinstance(one, AIMessage) and not one.tool_calls]
        first = min(kept, default=len(earlier))  # Some providers insist that a user speaks first.
        longest = room // 2
        for n in answers[::-1][:most_answers]:
            text = excerpt(redact(str(earlier[n].text)), longest)
            room -= size(text) + 16
            if room < 0 or n < first:
                break
            kept[n] = AIMessage(text)
        return [kept[n] for n in sorted(kept)]


def last_request(messages: Sequence[BaseMessage]) -> Any:
    return next((message for message in reversed(messages) if isinstance(message, HumanMessage)), None)
