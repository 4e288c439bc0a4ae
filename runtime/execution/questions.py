"""What tools ask with `interrupt()`. The call is parked, the approval node asks again, and the call is made anew."""

from collections.abc import Awaitable, Callable, Sequence
from typing import TypeVar

from langchain_core.runnables import RunnableConfig
from langchain_core.runnables.config import var_child_runnable_config
from langgraph.errors import GraphInterrupt, is_invalid_resume

from ...models.langgraph_compat import scope_of_a_call
from ...plan.errors import ParkedError
from ...tools.core.asking import asked_before
from .graph_state import Question

T = TypeVar("T")


class Questions:
    def __init__(self, asked: Sequence[Question], answered: Sequence[Question]) -> None:
        self.open: list[Question] = []
        self._just_asked = {question["id"] for question in asked}
        self._answered = list(answered)

    @property
    def answers_to_keep(self) -> list[Question]:
        """A tool that asks again is run from its start, and needs its earlier answers once more."""
        parked = {question["task"] for question in self.open}
        return [answer for answer in self._answered if answer["is_own"] and answer["task"] in parked]

    async def call(self, task_id: str, config: RunnableConfig, work: Callable[[RunnableConfig], Awaitable[T]]) -> T:
        answers = [one for one in self._answered if one["task"] == task_id]
        own = [one.get("answer") for one in answers if one["is_own"]]
        inner = {one["id"]: one.get("answer") for one in answers if not one["is_own"] and one["id"] in self._just_asked}
        config, asked_itself = scope_of_a_call(config, task_id, own, inner)
        token = var_child_runnable_config.set(config)
        earlier = asked_before.set([one["value"] for one in answers if one["is_own"]])
        try:
            return await work(config)
        except GraphInterrupt as pause:
            is_own = asked_itself()
            self.open += [
                Question(task=task_id, id=one.id, value=one.value, schema=one.response_schema, is_own=is_own)
                for one in pause.args[0]
            ] or [Question(task=task_id, id=task_id, value=None, schema=None, is_own=False)]  # A graph's breakpoint.
            raise ParkedError from None
        except Exception as error:
            if not (is_invalid_resume(error) and (refused := [a for a in answers if a["id"] in self._just_asked])):
                raise
            self._answered = [one for one in self._answered if all(one is not other for other in refused)]
            self.open += refused
            raise ParkedError from None
        finally:
            asked_before.reset(earlier)
            var_child_runnable_config.reset(token)
