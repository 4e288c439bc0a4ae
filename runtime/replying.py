"""One call of the planner or the joiner, read as it streams. It can outlive the node that began it."""

import asyncio
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from langchain_core.messages import AIMessage, AIMessageChunk
from langgraph.config import get_config
from langgraph.graph.message import push_message

from ..models.endings import is_declined
from ..models.langgraph_compat import streams_messages
from ..models.streaming import Prompt
from ..plan.replies import Reading, ReplyReader
from ..prompts.exchanges import Exchange
from ..prompts.instructions import Prompter
from ..prompts.situation import Situation
from .budgets import BudgetSpentError, Role
from .invocation import Draft, Feed, PlanBegins, new_id
from .model_calls import ModelCaller

if TYPE_CHECKING:
    from .context import NodeContext


class AnswerStream:
    """Sends the answer to front ends as it is written."""

    def __init__(self, emit: Callable[..., None], name: str | None) -> None:
        self.id, self._sent, self._emit, self._name = f"answer-{new_id()}", "", emit, name

    @property
    def has_begun(self) -> bool:
        return bool(self._sent)

    def has_sent(self, text: str) -> bool:
        return self._sent.strip() == text.strip()

    def restart(self) -> None:
        if self._sent:
            self.id, self._sent = f"answer-{new_id()}", ""

    def send(self, text: str) -> None:
        if text:
            self._sent += text
            if streams_messages(get_config()):
                push_message(AIMessageChunk(content=text, id=self.id, name=self._name), state_key=None)
            self._emit("answer", id=self.id, text=text)

    def finish(self, text: str, emit: Callable[..., None]) -> None:
        self._emit = emit
        if not text.startswith(self._sent.rstrip()):
            self.restart()
        self.send(text[len(self._sent) :])


@dataclass(frozen=True)
class Asking:
    situation: Situation
    models: ModelCaller
    adapt: Callable[[Prompt], Prompt] = lambda prompt: prompt
    is_quiet: bool = False  # Whether front ends may not see the reply yet.
    given: str | None = None  # The reply, if middleware wrote it and no model is asked.


class Replying:
    """`feed` gets the plan's text, and then the whole draft or the failure."""

    def __init__(self, node: "NodeContext", role: Role, asking: Asking | None = None) -> None:
        self.feed: Feed = asyncio.Queue()
        self.stream = AnswerStream(node.emit, node.agent.name)
        self._node = node
        self._role: Role = role
        self._asking = asking or Asking(node.situation(is_joining=role == "joiner"), node.models)
        self._situation, self._reply = self._asking.situation, None
        self._draft_id, self._exchange, self._has_plan, self._call_ids = new_id(), Exchange(), False, list[str]()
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
        self._draft_id, self._has_plan, self._call_ids = new_id(), True, list(call_ids)
        self.feed.put_nowait(PlanBegins(self._draft_id, is_code, self._call_ids))
        if self._role == "planner" or self._situation.can_replan:
            self._is_clear.set()

    def plan(self, text: str) -> None:
        self.feed.put_nowait(text)

    def words(self, text: str) -> None:
        if not self._asking.is_quiet:
            self.stream.send(text)

    async def _read(self) -> Draft:
        hear = self._listen()
        calls, is_broken, cut = [], False, None
        try:
            if self._asking.given is None:
                self._reply = reply = await self._asking.models.call(
                    self._role, self._prompt, self._listen, keep_partial=self._may_have_started_calls
                )
                (calls, is_broken), cut = reply.calls(), reply.cut
            else:
                hear(self._asking.given)
        except BudgetSpentError:
            cut = "a budget was reached"
        self._hear(self._editor.close())
        reading = self._reader.close(calls, has_broken_call=is_broken)
        if is_declined(cut) and not (calls or "".join(self._said).strip()):  # There is no plan to repair.
            reading = Reading("answer")
        return self._draft(reading, cut)

    def _may_have_started_calls(self) -> bool:
        return self._reader.has_plan and not self._node.hooks.awaits_whole_replies

    def _prompt(self, prompter: Prompter, share: float) -> Prompt:
        prompt, self._exchange = prompter.prompt(replace(self._situation, share=share))
        return self._asking.adapt(prompt)

    def _listen(self) -> Callable[[str], None]:
        node, run = self._node, self._node.run
        self.stream.restart()
        if self._has_plan:
            self.begin_plan(is_code=False)
        self._said, self._editor = [], self._asking.models.speakers[self._role].prompter.plan_editor(self._situation)
        may_be_bare = self._role == "planner" and run.may_be_bare
        tools = node.callable_tools.by_plan_name
        self._reader = ReplyReader(self, tools, node.settings, may_be_bare=may_be_bare, was_asked=bool(run.doubt))
        return lambda text: self._hear(self._editor.feed(text))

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
            is_code=reading.is_code,
            words=reading.words,
            cut=cut,
            call_ids=self._call_ids,
            exchange=exchange,
        )

    def _ended(self, task: "asyncio.Task[Draft]") -> None:
        self.feed.put_nowait(asyncio.CancelledError() if task.cancelled() else task.exception() or task.result())
        self._is_clear.set()


def fenced(plan: str, lead_in: str = "") -> str:
    lines = plan.strip().splitlines()
    if len(lines) > 1 and lines[0].startswith("```") and lines[-1] == "```":
        lines = lines[1:-1]
    return "\n".join([*filter(None, [lead_in]), "```plan", *lines, "```"])
