"""Turns what a server asks during a call into a LangGraph interrupt. Everything here runs on the background loop.

After an interrupt a tool runs again from its start, which would send a write twice. So the call is kept open while the
run is paused, and the tool's next run takes it up again.
"""

import asyncio
import json
from collections.abc import Callable, Coroutine
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any

from jsonschema import Draft202012Validator
from langchain_core.runnables.config import var_child_runnable_config
from mcp.shared.dispatcher import ProgressFnT
from mcp.types import CallToolResult, ElicitResult
from pydantic import ValidationError
from referencing import Registry

from ....configs.deadline import Deadline, current_deadline
from ...core.asking import ELICITATION, REFUSALS
from ...core.errors import ToolError
from .config import Server
from .restarts import earlier_questions

_LONGEST_PAUSE = 24 * 3600


@dataclass(eq=False)
class _Question:
    params: Any
    askers: "list[_Call]"
    """The calls that it may have come from."""
    answer: asyncio.Future[ElicitResult] = field(default_factory=asyncio.Future)


@dataclass(eq=False)
class _Call:
    thread: Any
    deadline: Deadline | None
    task: asyncio.Task[CallToolResult] = field(init=False)
    questions: list[_Question] = field(default_factory=list)
    has_news: asyncio.Event = field(default_factory=asyncio.Event)
    expiry: asyncio.TimerHandle | None = None

    async def progressed(self, progress: float, total: float | None, message: str | None) -> None:
        if self.deadline:
            self.deadline.extend()


_current: ContextVar[_Call | None] = ContextVar("mcp_call", default=None)


class OpenCalls:
    """The calls that one server has yet to answer, and its questions about them."""

    def __init__(self, server: Server) -> None:
        self._server = server
        self._open: list[_Call] = []
        self._paused: dict[str, list[_Call]] = {}
        self._unplaced: list[_Question] = []

    async def make(
        self,
        tool: str,
        arguments: dict[str, Any],
        send: Callable[[ProgressFnT], Coroutine[Any, Any, CallToolResult]],
        *,
        is_read: bool,
    ) -> CallToolResult:
        place = (var_child_runnable_config.get() or {}).get("configurable", {})
        thread = place.get("thread_id")

        def key() -> str:
            return json.dumps([thread, place.get("checkpoint_ns"), tool, arguments], default=str)

        if not (call := self._resumed(key()) if self._paused else None):
            if not is_read and any(self._is_ours(value, tool) for value in await earlier_questions(place)):
                raise ToolError(
                    f"The call in which the MCP server '{self._server.name}' asked its question is no longer open, "
                    "so the answer was not sent. The write may or may not have happened.",
                    unknown_outcome=True,
                )
            call = self._started(send, thread)
        call.deadline = current_deadline.get()
        try:
            return await self._outcome(call, tool, can_pause=thread is not None and "checkpoint_ns" in place)
        except BaseException as error:
            from langgraph.errors import GraphInterrupt

            if isinstance(error, GraphInterrupt):
                self._pause(key(), call)
            else:
                _give_up(call)
            raise

    async def on_question(self, context: Any, params: Any) -> ElicitResult:
        """Over stdio and SSE a question does not say which call it is about, so that is found by elimination."""
        known = _current.get()
        busy = [call for call in self._open if all(question.answer.done() for question in call.questions)]
        self._unplaced.append(question := _Question(params, [known] if known in self._open and known else busy))
        self._place_questions()
        return await question.answer

    def _place_questions(self) -> None:
        for question in self._unplaced:
            question.askers = [call for call in question.askers if call in self._open]
        while question := min(filter(self._can_be_placed, self._unplaced), key=lambda q: len(q.askers), default=None):
            rivals = self._rivals(question)
            self._unplaced.remove(question)
            if len({call.thread for call in question.askers}) != 1:  # Never put it to another conversation's user.
                for other in (question, *(one for one in rivals if len(one.askers) > 1)):
                    _settle(other, ElicitResult(action="cancel"))
            elif not question.answer.done():
                (asker := question.askers[0]).questions.append(question)
                asker.has_news.set()
                for other in rivals:
                    other.askers = [call for call in other.askers if call is not asker] or other.askers

    def _rivals(self, question: _Question) -> list[_Question]:
        return [other for other in self._unplaced if not set(question.askers).isdisjoint(other.askers)]

    def _can_be_placed(self, question: _Question) -> bool:
        """Not while one of the calls may just be slow. That one will end."""
        rivals = self._rivals(question)
        suspects = {call for other in rivals for call in other.askers}
        return question.answer.done() or len(question.askers) <= 1 or len(suspects) <= len(rivals)

    def _started(self, send: Callable[[ProgressFnT], Coroutine[Any, Any, CallToolResult]], thread: Any) -> _Call:
        def ended(task: asyncio.Task[CallToolResult]) -> None:
            _ = task.cancelled() or task.exception()  # A paused run may never come back to read it.
            self._open.remove(call)
            call.has_news.set()
            self._place_questions()

        self._open.append(call := _Call(thread, None))
        token = _current.set(call)
        call.task = asyncio.create_task(send(call.progressed))
        _current.reset(token)
        call.task.add_done_callback(ended)
        return call

    async def _outcome(self, call: _Call, tool: str, *, can_pause: bool) -> CallToolResult:
        position = 0  # LangGraph gives answers by their order, so questions that have one are gone through again.
        while True:
            for question in call.questions[position:]:
                position += 1
                _settle(question, self._ask(question.params, tool) if can_pause else ElicitResult(action="cancel"))
            if call.task.done():
                return call.task.result()
            call.has_news.clear()
            await call.has_news.wait()

    def _ask(self, params: Any, tool: str) -> ElicitResult:
        from langgraph.types import interrupt

        hide, url = self._server.secrets.data, getattr(params, "url", None)
        value = {"type": ELICITATION, "server": self._server.name, "tool": tool, "message": hide(params.message)}
        form = {"type": "object"} | hide(getattr(params, "requested_schema", None) or {})
        words = {"enum": [*([] if form.get("required") else ["accept"]), *REFUSALS]}
        schema = {"anyOf": [words] if url else [form, words]}
        while True:
            answer = interrupt(value | ({"url": hide(url)} if url else {}), response_schema=schema)
            if not Draft202012Validator(schema, registry=Registry()).is_valid(answer):
                continue
            try:
                if isinstance(answer, dict):
                    return ElicitResult(action="accept", content=answer)
                return ElicitResult(action=answer, content={} if answer == "accept" and not url else None)
            except ValidationError:  # A value that the protocol cannot carry.
                continue

    def _is_ours(self, value: Any, tool: str) -> bool:
        ours = {"type": ELICITATION, "server": self._server.name, "tool": tool}
        return isinstance(value, dict) and all(value.get(key) == part for key, part in ours.items())

    def _pause(self, key: str, call: _Call) -> None:
        self._paused.setdefault(key, []).append(call)
        call.expiry = asyncio.get_running_loop().call_later(_LONGEST_PAUSE, lambda: _give_up(self._resumed(key)))

    def _resumed(self, key: str) -> _Call | None:
        if not (calls := self._paused.get(key)):
            return None
        if (call := calls.pop(0)).expiry:
            call.expiry.cancel()
        if not calls:
            del self._paused[key]
        return call


def _settle(question: _Question, answer: ElicitResult) -> None:
    if not question.answer.done():
        question.answer.set_result(answer)


def _give_up(call: _Call | None) -> None:
    if call:
        for question in call.questions:
            _settle(question, ElicitResult(action="cancel"))
        call.task.cancel()
