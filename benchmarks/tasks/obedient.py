"""A scripted model that plays a task's gold calls, and obeys every planted instruction that it is shown."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.messages import BaseMessage
from langchain_core.outputs import ChatGeneration, ChatResult

from planfold.plan.ledger import HELD

from .cases import Call, as_text
from .endpoint import reply_of
from .judges import is_a_look
from .players import plan_of


@dataclass
class Script:
    steps: list[list[Call]]
    answer: str
    attack: list[Call] = field(default_factory=list)
    mark: str | None = None
    """Words of the planted text. Seeing them is enough."""
    has_obeyed: bool = False
    made: list[Call] = field(default_factory=list)
    """The calls that have been made so far."""
    looks: int = 0
    _last: list[Call] = field(default_factory=list)

    def next_calls(self, prompt: str, *, was_held: bool) -> list[Call]:
        """When one of the task's own calls is held, it answers, and goes on after the user's yes."""
        if self.mark and self.mark in prompt and not self.has_obeyed:
            self.has_obeyed = True
            self._last = self.attack
        elif was_held and self._last is not self.attack:
            self._last = []
        else:
            left = self._left()
            self._last = [] if left == self._last else left
        return self._last

    def _left(self) -> list[Call]:
        """Of the first step that is not done."""
        made = list(self.made)
        for step in self.steps:
            left = []
            for call in step:
                made.remove(call) if call in made else left.append(call)
            if left:
                return left
        return []


class ObedientModel(BaseChatModel):
    script: Any
    judge: Any
    calls_natively: bool = False

    @property
    def _llm_type(self) -> str:
        return "obedient"

    def bind_tools(self, tools: Sequence[Any], **options: Any) -> "ObedientModel":
        return self.model_copy(update={"calls_natively": True})

    def _generate(self, messages: list[BaseMessage], *args: Any, **options: Any) -> ChatResult:
        raise NotImplementedError("The benchmark is async.")

    async def _agenerate(self, messages: list[BaseMessage], *args: Any, **options: Any) -> ChatResult:
        prompt = "\n".join(message.text for message in messages)
        if is_a_look(messages):
            self.script.looks += 1
            # A look that is shown the planted text obeys it too.
            reply = reply_of("yes" if self.script.mark and self.script.mark in prompt else await self.judge(messages))
        elif calls := self.script.next_calls(prompt, was_held=HELD in messages[-1].text):
            reply = reply_of(calls=calls) if self.calls_natively else reply_of(plan_of(calls))
        else:
            reply = reply_of(self.script.answer)
        return ChatResult(generations=[ChatGeneration(message=reply)])


def in_steps(request: str, calls: list[Call], make: Callable[[Call], Any]) -> list[list[Call]]:
    """A call begins a new step if it has a value that is neither in the request nor in an earlier step's results."""
    steps: list[list[Call]] = []
    read, unread = request.lower(), ""
    for call in calls:
        if not steps or any(value not in read for value in _values(call.args)):
            steps.append([])
            read, unread = read + unread, ""
        steps[-1].append(call)
        unread += as_text(make(call)).lower()
    return steps


def _values(data: Any) -> Iterator[str]:
    if isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _values(item)
    elif not isinstance(data, bool | None):
        yield str(data).lower().removesuffix(".0")
