"""One call of the planner or the joiner, read as it streams. It can outlive the node that began it."""

import asyncio
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from langchain_core.messages import AIMessage

from ...configs import PlanfoldError
from ...models.providers.endings import is_declined
from ...models.streaming import Prompt
from ...plan.check.replies import Reading, ReplyReader
from ...prompts.exchanges import Exchange
from ...prompts.instructions import Prompter
from ...prompts.situation import Situation
from ..storage.draft import Draft, new_id
from ..storage.usage import Role
from .answer_stream import AnswerStream
from .budgets import BudgetSpentError
from .context import NodeContext
from .invocation import Feed, PlanBegins
from .model_calls import ModelCaller


class _PlanTooLongError(PlanfoldError):
    """Ends the model's stream, since nothing that follows can be used."""


@dataclass(frozen=True)
class Asking:
    situation: Situation
    models: ModelCaller
    adapt: Callable[[Prompt], Prompt] = lambda prompt: prompt
    is_quiet: bool = False  # Whether front ends may not see the reply yet.


class Replying:
    """`feed` gets the plan's text, and then the whole draft or the failure."""

    def __init__(self, node: NodeContext, role: Role, asking: Asking | None = None) -> None:
        self.feed: Feed = asyncio.Queue()
        self.stream = AnswerStream(node.emit, node.agent.name)
        self._node = node
        self._role: Role = role
        self._asking = asking or Asking(node.situation(is_joining=role == "joiner"), node.models)
        self._situation = self._asking.situation
        self._reply = None
        self._draft_id = new_id()
        self._exchange = Exchange()
        self._documented: frozenset[str] | None = None
        self._has_plan = False
        self._call_ids = list[str]()
        self._began = time.time()
        self._plan_length = 0
        self._is_clear = asyncio.Event()
        self.task = asyncio.create_task(self._read())
        self.task.add_done_callback(self._ended)

    @property
    def message(self) -> AIMessage:
        """As the provider sent it, under the id that front ends have had its words by."""
        message = self._reply.message if self._reply else AIMessage("")
        message.id = self.stream.id if self.stream.has_begun or not message.id else message.id
        return message

    async def turns_to_a_plan(self) -> bool:
        """Returns once a plan begins, or else when the reply has ended."""
        await self._is_clear.wait()
        return not self.task.done()

    def begin_plan(self, *, is_code: bool, call_ids: Sequence[str] = ()) -> None:
        self._draft_id = new_id()
        self._has_plan = True
        self._call_ids = list(call_ids)
        self._began = time.time()
        self._plan_length = 0
        self.feed.put_nowait(PlanBegins(self._draft_id, is_code, self._call_ids, self._began))
        if self._role == "planner" or self._situation.can_replan:
            self._is_clear.set()

    def plan(self, text: str) -> None:
        self.feed.put_nowait(text)
        self._plan_length += len(text)

    def words(self, text: str) -> None:
        if not self._asking.is_quiet:
            self.stream.send(text)

    async def _read(self) -> Draft:
        self._listen()
        calls = []
        is_broken = False
        cut = None
        try:
            self._reply = await self._asking.models.call(
                self._role, self._prompt, self._listen, keep_partial=self._may_have_started_calls
            )
            calls, is_broken = self._reply.calls()
            cut = self._reply.cut
        except BudgetSpentError:
            cut = "a budget was reached"
        except _PlanTooLongError:
            pass  # The checker refuses it.
        self._hear(self._editor.close())
        reading = self._reader.close(calls, has_broken_call=is_broken)
        if is_declined(cut) and not (calls or "".join(self._said).strip()):  # There is no plan to repair.
            reading = Reading("answer")
        self._node.invocation.answer_stream = self.stream
        self._node.invocation.last_reply = self.message if self._reply else None
        return self._draft(reading, cut)

    def _may_have_started_calls(self) -> bool:
        return self._reader.has_plan and not self._node.agent.works_in_waves

    def _prompt(self, prompter: Prompter, share: float) -> Prompt:
        prompt, self._exchange = prompter.prompt(replace(self._situation, share=share))
        self._documented = prompt.documented
        return self._asking.adapt(prompt)

    def _listen(self) -> Callable[[str], None]:
        node = self._node
        run = self._node.run
        self.stream.restart()
        if self._has_plan:
            self.begin_plan(is_code=False)
        self._said = []
        self._editor = self._asking.models.speakers[self._role].prompter.plan_editor(self._situation)
        has_nothing_to_plan = node.agent.works_in_waves and not node.catalogue
        may_be_bare = self._role == "planner" and run.planning.may_be_bare and not has_nothing_to_plan
        tools = node.catalogue.by_plan_name
        self._reader = ReplyReader(
            self, tools, node.settings, may_be_bare=may_be_bare, was_asked=bool(run.planning.why_unclear)
        )
        return self._hear_the_model

    def _hear_the_model(self, text: str) -> None:
        self._hear(self._editor.feed(text))
        if self._plan_length > self._node.settings.max_plan_chars:
            raise _PlanTooLongError

    def _hear(self, text: str) -> None:
        self._said.append(text)
        self._reader.feed(text)

    def _draft(self, reading: Reading, cut: str | None) -> Draft:
        """A plan is remembered in its fence, and without what was made up after it."""
        said = {"plan": fenced(reading.plan, reading.words), "answer": ""}.get(reading.kind, "".join(self._said))
        exchange = self._exchange.model_copy(update={"reply": self._node.redact(said.strip() or said)})
        return Draft(
            id=self._draft_id,
            kind=reading.kind,
            text=reading.plan,
            began=self._began,
            is_code=reading.is_code,
            words=reading.words,
            cut=cut,
            call_ids=self._call_ids,
            exchange=exchange,
            documented=None if self._documented is None else sorted(self._documented),
        )

    def _ended(self, task: "asyncio.Task[Draft]") -> None:
        self.feed.put_nowait(asyncio.CancelledError() if task.cancelled() else task.exception() or task.result())
        self._is_clear.set()


def fenced(plan: str, lead_in: str = "") -> str:
    lines = plan.strip().splitlines()
    if len(lines) > 1 and lines[0].startswith("```") and lines[-1] == "```":
        lines = lines[1:-1]
    return "\n".join([*filter(None, [lead_in]), "```plan", *lines, "```"])
