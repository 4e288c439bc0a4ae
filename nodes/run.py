"""A run as one node sees it, and the wrapper that lets a node serve both `invoke` and `ainvoke`."""

import asyncio
import json
import threading
from collections.abc import Awaitable, Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from functools import cache, cached_property
from typing import Any

from langchain_core.runnables import Runnable, RunnableConfig
from langgraph.runtime import get_runtime

from ..configs.secrets import Redactor
from ..plan.ledger import Ledger
from .agent import Agent
from .budgets import Budgets
from .journal import Journal
from .progress import Progress
from .results import Results
from .session import Session, Stage
from .state import State

Update = dict[str, Any]


class Run:
    def __init__(self, agent: Agent, state: State, config: RunnableConfig, *, blocking: bool) -> None:
        self.agent, self.state, self.config, self.blocking = agent, state, config, blocking
        self.settings = agent.settings
        self.runtime = get_runtime()
        self.session = Session.named(state["session"])
        self.budgets = Budgets(self.settings, self.session)
        self.redact = Redactor()

    @cached_property
    def progress(self) -> Progress:
        progress = Progress.load(self.state["progress"])
        self.session.catch_up(progress.seconds, progress.calls)
        self.session.budget = self.session.budget or progress.budget
        return progress

    @cached_property
    def ledger(self) -> Ledger:
        return Ledger(json.loads(self.state.get("ledger") or "[]"))

    @cached_property
    def results(self) -> Results:
        return Results(self.state.get("results") or {})

    @cached_property
    def stage(self) -> Stage:
        journal = Journal(self.config, blocking=self.blocking)
        if not self.session.stage or self.session.stage.journal.checkpoint_id != journal.checkpoint_id:
            self.session.stage = Stage(journal)
        return self.session.stage

    def emit(self, event: str, **fields: Any) -> None:
        self.runtime.stream_writer({"type": event, **fields})

    def saved(self) -> Update:
        progress = self.progress
        progress.seconds, progress.budget = self.session.clock(), self.session.budget
        progress.calls = list(self.session.calls.values())
        return {"progress": progress.model_dump()}


class Node(Runnable[State, Update]):
    def __init__(self, work: Callable[[Run], Awaitable[Update]], agent: Agent) -> None:
        self._work, self._agent = work, agent

    async def _run(self, state: State, config: RunnableConfig | None, *, blocking: bool) -> Update:
        return await self._work(Run(self._agent, state, config or {}, blocking=blocking))

    async def ainvoke(self, input: State, config: RunnableConfig | None = None, **kwargs: Any) -> Update:
        return await self._run(input, config, blocking=False)

    def invoke(self, input: State, config: RunnableConfig | None = None, **kwargs: Any) -> Update:
        with _starting:
            loop = _background_loop()
        future = asyncio.run_coroutine_threadsafe(self._run(input, config, blocking=True), loop)
        try:
            with _cancelled_with_the_graph(future, config or {}):
                return future.result()
        finally:
            future.cancel()  # On Ctrl-C.


@contextmanager
def _cancelled_with_the_graph(work: Future[Update], config: RunnableConfig) -> Iterator[None]:
    """After Ctrl-C, LangGraph waits for running nodes, and a plan would go on making calls. It cancels only tasks that
    have not started, so it is given one that never does. There is no public way to learn that it is stopping."""
    try:
        tasks = config.get("configurable", {})["__pregel_call"].keywords["submit"]().__self__.tasks
    except (KeyError, AttributeError, TypeError):
        tasks = {}
    unstarted: Future[None] = Future()
    unstarted.add_done_callback(lambda _: work.cancel())
    tasks[unstarted] = (True, False)  # Cancel on exit, and do not raise.
    try:
        yield
    finally:
        tasks.pop(unstarted, None)
        unstarted.cancel()
        unstarted.set_running_or_notify_cancel()


_starting = threading.Lock()


@cache
def _background_loop() -> asyncio.AbstractEventLoop:
    """One loop for every sync caller, so that async tools keep their connections, and a caller's own loop is free."""
    loop = asyncio.new_event_loop()
    threading.Thread(target=loop.run_forever, name="planfold-loop", daemon=True).start()
    return loop
