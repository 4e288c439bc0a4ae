"""Takes a stored run forward: streams it, asks for approvals and answers, and says how it ended."""

import asyncio
import os
import re
import secrets
import sys
from argparse import Namespace
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, redirect_stdout
from typing import Any, Self

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.store.sqlite.aio import AsyncSqliteStore
from langgraph.types import Command, Interrupt, StateSnapshot
from pydantic import ValidationError

from ..configs import PlanfoldError, Settings, UsageError
from ..configs.model_options import secrets_in
from ..configs.paths import cache_dir
from ..graphs.factory import Graph, create_agent
from ..retrieval.store import key_of
from ..runtime.execution.gates import ALWAYS_KEY
from ..runtime.storage.plan_cache import SCOPE_KEY
from . import asking
from .history import LOCK_SECONDS, History, StoredRun
from .plain import counted, say, show, show_json
from .questions import ask_question, read_answer, show_question
from .report import write_report
from .setup import check_writable, given_options, open_index, require_callable
from .view import View, summary

Replies = dict[str, Any]  # By the id of the interrupt.
_MAY_HOLD_SECRET = re.compile(r"https?://.*[@?]", re.IGNORECASE)


class Driver:
    def __init__(self, args: Namespace, stored: StoredRun | None = None) -> None:
        check_writable(args.report, getattr(args, "save", None))
        self._report = args.report and os.path.abspath(args.report)
        self._json = getattr(args, "json", False)
        self._history = History()
        config, options = args.config and os.path.abspath(args.config), given_options(args)
        if stored:
            config, options = config or stored.command["config"], _return_to(stored, options)
        settings = Settings.load(config, **options)
        if "approve_writes" not in settings.model_fields_set:
            settings = settings.model_copy(update={"approve_writes": not args.yes})
        if "approve_held_calls" not in settings.model_fields_set:
            settings = settings.model_copy(update={"approve_held_calls": True})
        self.settings = settings
        apis = key_of(settings.model_dump_json(include={"apis"})).hex()
        if stored and not stored.has_ended and stored.command["apis"] != apis:  # Its writes could go to another server.
            raise UsageError(f"Run {stored.id} began with another `apis` setting. Give the same one again.")
        self.index = open_index(settings)
        require_callable(self.index)
        # The environment may differ when the run is resumed, but these must not.
        options |= {"model": settings.model, "strategy": settings.strategy, "tools": settings.tools}
        options.pop("apis", None)  # Its headers may hold secrets.
        if any(map(_MAY_HOLD_SECRET.match, settings.tools)):
            options["tools"] = None
        self._always: list[str] = stored.command.get("always", []) if stored else []  # Tools that need no approval.
        self._has_explained = False
        command = {"folder": os.getcwd(), "config": config, "options": options, "apis": apis, "always": self._always}
        if table := options.get("model_options"):
            command["withheld"] = [name for name, value in table.items() if any(secrets_in({name: value}))]
            options["model_options"] = {name: table[name] for name in table if name not in command["withheld"]}
        self.run = StoredRun(stored.id if stored else secrets.token_hex(4), command, stored.record if stored else {})
        self._config: RunnableConfig = {
            "configurable": {"thread_id": self.run.id, SCOPE_KEY: "command line", ALWAYS_KEY: self._always}
        }
        self._loop = asyncio.Runner()  # One loop for every turn, since async clients are tied to theirs.
        self._held = self._history.holding(self.run.id)
        self._streamed, self._has_begun_calls = "", False

    def __enter__(self) -> Self:
        self._held.__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        self._loop.close()
        self._held.__exit__(*error)

    def start(self, given: dict[str, Any] | None, decision: str | None = None, answers: Sequence[str] = ()) -> int:
        """`None` continues the run. `decision` and `answers` are for what already waits. Returns the exit code."""
        try:
            waiting = self._loop.run(self._waiting()) if given is None else []
            replies = self._given_replies(waiting, decision, answers)
            waiting = waiting or self._loop.run(self._advance(given))
            while waiting and (replies := replies or self._ask(waiting)):
                try:
                    waiting = self._loop.run(self._advance(Command(resume=replies)))
                except ValidationError as error:
                    say(error.errors()[0]["msg"].removeprefix("Value error, "))
                    waiting = self._loop.run(self._waiting())  # Other answers may have been taken.
                replies = {}
        except (KeyboardInterrupt, PlanfoldError):
            if self.run.record.get("tasks") or self.run.record.get("plans") or self._has_begun_calls:
                say(f"Finished calls are kept. To go on: planfold resume {self.run.id}")
            raise
        return self._finish(waiting)

    def _given_replies(self, waiting: list[Interrupt], decision: str | None, answers: Sequence[str]) -> Replies:
        questions = [one for one in waiting if not asking.actions_in(one.value)]
        if len(answers) > len(questions):
            raise UsageError(
                f"Run {self.run.id} has {counted(len(questions), 'open question')}, but got "
                f"{counted(len(answers), 'answer')}. `planfold resume {self.run.id}` shows what it waits for."
            )
        replies = {one.id: read_answer(typed, one) for one, typed in zip(questions, answers, strict=False)}
        for one in waiting:
            if decision and (actions := asking.actions_in(one.value)):
                replies[one.id] = {"decisions": [{"type": decision}] * len(actions)}
        return replies

    def _ask(self, waiting: list[Interrupt]) -> Replies:
        """Empty if nobody is there to reply."""
        replies: Replies = {}
        for one in waiting:
            actions = asking.actions_in(one.value)
            is_allowed = bool(actions) and not any(asking.needs_asking(action, self._always) for action in actions)
            if not is_allowed:
                self._explain_undeclared(actions)
            if is_allowed or asking.can_ask():
                try:
                    replies[one.id] = {"decisions": asking.ask(actions, self._always)} if actions else ask_question(one)
                except EOFError:
                    return {}
            elif actions:
                asking.show_waiting(actions)
            else:
                show_question(one)
        return replies

    def _explain_undeclared(self, actions: list[asking.Action]) -> None:
        specs = filter(None, (self.index.catalogue.by_name.get(action["name"]) for action in actions))
        undeclared = [spec.name for spec in specs if not spec.effect]
        if undeclared and not self._has_explained:
            say(asking.how_to_declare_a_read(undeclared))
            self._has_explained = True

    async def _advance(self, given: Any) -> list[Interrupt]:
        view = View(sys.stdout if sys.stdout.isatty() and not self._json else None)
        async with self._agent() as agent:
            # Tools may print, and stdout is the answer's.
            with redirect_stdout(sys.stderr), view:
                async for mode, item in agent.astream(given, self._config, stream_mode=["custom", "updates"]):
                    update: Any = item
                    if mode == "custom":
                        self._has_begun_calls |= isinstance(update, dict) and update.get("type") == "task"
                        view.handle(update)
                    elif record := _record_in(update):
                        self.run.record = record
                        await asyncio.to_thread(self._history.keep, self.run)
            self._streamed = view.answer
            if self.run.has_ended:
                return []
            state = await agent.aget_state(self._config)
        if not state.next:  # The process died between the last step and its listing.
            self.run.record = state.values["run"]
            await asyncio.to_thread(self._history.keep, self.run)
        return _unanswered(state)

    async def _waiting(self) -> list[Interrupt]:
        async with self._agent() as agent:
            state = await agent.aget_state(self._config)
        if not state.values:
            raise PlanfoldError(f"Run {self.run.id} stopped before it had done anything. Make the request again.")
        return _unanswered(state)

    @asynccontextmanager
    async def _agent(self) -> AsyncIterator[Graph]:
        settings, store = self.settings, None
        async with AsyncExitStack() as stack:
            saver = await stack.enter_async_context(AsyncSqliteSaver.from_conn_string(str(self._history.file)))
            await saver.conn.execute(f"PRAGMA busy_timeout = {LOCK_SECONDS * 1000}")
            if settings.plan_cache:
                cache_dir().mkdir(parents=True, exist_ok=True)
                store = AsyncSqliteStore.from_conn_string(str(cache_dir() / "plans.sqlite"))
                await (store := await stack.enter_async_context(store)).setup()
            yield create_agent(settings.model, self.index, settings.strategy, None, None, settings, saver, store)

    def _finish(self, waiting: list[Interrupt]) -> int:
        record = self.run.record
        if self._json:
            show_json({"answer": record["answer"], "run": record})
        elif record["answer"] and self._streamed.strip() != record["answer"].strip():
            show(record["answer"])
        if self._report:
            write_report(record, self._report)
        if waiting:
            resume = f"planfold resume {self.run.id}"
            questions = sum(not asking.actions_in(one.value) for one in waiting)
            ways = [f"To approve: {resume} --approve", f"To refuse: {resume} --reject"] * (questions < len(waiting))
            ways += [f"To answer: {resume}{' --answer TEXT' * questions}"] * bool(questions)
            say("Paused. " + "\n".join(ways))
        else:
            say(summary(record))
        return int(record["status"] != "ok")


def _record_in(update: dict[str, Any]) -> dict[str, Any] | None:
    """A node that writes a key twice, as with tools' Commands, gives a list of updates."""
    parts = [part for given in update.values() for part in (given if isinstance(given, list) else [given])]
    return next((part["run"] for part in reversed(parts) if isinstance(part, dict) and part.get("run")), None)


def _unanswered(state: StateSnapshot) -> list[Interrupt]:
    return [one for task in state.tasks if task.result is None for one in task.interrupts]


def _return_to(stored: StoredRun, typed: dict[str, Any]) -> dict[str, Any]:
    """Go back to where a run began, since its sources and its tools' own paths may be relative."""
    options = stored.command["options"] | typed
    if options["tools"] is None:
        raise UsageError("This run's tool sources were not stored, since a URL may hold a secret. Give -t again.")
    if "model_options" in stored.command["options"] and isinstance(table := typed.get("model_options", {}), dict):
        options["model_options"] = stored.command["options"]["model_options"] | table
        if missing := [name for name in stored.command["withheld"] if name not in table]:
            raise UsageError(f"The model option '{missing[0]}' holds a secret, so it was not stored. Give -o again.")
    if "tools" in typed:
        options["tools"] = [os.path.abspath(s) if os.path.exists(s) else s for s in typed["tools"]]
    try:
        os.chdir(stored.command["folder"])
    except OSError as error:
        if "tools" not in typed:
            raise UsageError(f"Cannot enter {error.filename}, where this run began. Give its tools with -t.") from None
    return options
