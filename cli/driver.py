"""Takes a stored run forward: streams it, asks for approvals and answers, and says how it ended."""

import asyncio
import os
import re
import secrets
import sys
from argparse import Namespace
from collections.abc import AsyncIterator, Sequence
from contextlib import AsyncExitStack, asynccontextmanager, redirect_stdout
from itertools import repeat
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
from ..graphs.saved import save_plan
from ..retrieval.store import key_of
from ..runtime.execution.gates import ALWAYS_KEY
from ..runtime.storage.plan_cache import SCOPE_KEY
from . import asking, closing
from .history import LOCK_SECONDS, History, StoredRun
from .plain import counted, say, show, show_json
from .questions import ask_question, read_answer, show_question
from .report import write_report
from .row_asking import Pause, ask_about_rows, show_rows
from .rows_option import RowsOption, checked_files, with_calls_since
from .setup import given_options, open_index, require_callable
from .view import View, summary

Replies = dict[str, Any]  # By the id of the interrupt.
_MAY_HOLD_SECRET = re.compile(r"https?://.*[@?]", re.IGNORECASE)


class Driver:
    def __init__(self, args: Namespace, stored: StoredRun | None = None, *, is_same_run: bool = False) -> None:
        """`is_same_run` is off where a conversation goes on from `stored`, with a new request."""
        self._rows = checked_files(args, stored)
        self._is_left_to_the_file = False
        self._writes_since_the_record: dict[str, dict[str, Any]] = {}
        self._limit: int | None = getattr(args, "limit", None)
        self._has_job_options = bool(self._limit or getattr(args, "job", None))
        self._folder = os.getcwd()
        earlier = stored.command if stored and is_same_run else {}
        of_the_job = {
            "save": os.path.abspath(args.save) if getattr(args, "save", None) else earlier.get("save"),
            "rows": self._rows.path if self._rows else earlier.get("rows"),
            "limit": self._limit,
        }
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
        goes_on = stored and (is_same_run or not stored.has_ended)
        if stored and goes_on and stored.command["apis"] != apis:  # Its writes could go to another server.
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
        command |= of_the_job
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
            if not waiting:
                waiting = self._loop.run(self._advance(given))
                replies = self._replies_in_the_file(waiting) if given is None else {}
            while waiting and (replies := replies or self._ask(waiting)):
                try:
                    waiting = self._loop.run(self._advance(Command(resume=replies)))
                except ValidationError as error:
                    say(error.errors()[0]["msg"].removeprefix("Value error, "))
                    waiting = self._loop.run(self._waiting())  # Other answers may have been taken.
                replies = {}
        except (KeyboardInterrupt, PlanfoldError):
            if self.run.record and self.run.has_ended:  # Nothing new has begun, as when a retry is refused.
                raise
            if self._rows and self.run.record:
                self._rows.write(with_calls_since(self.run.record, self._writes_since_the_record))
            if self.run.record.get("tasks") or self.run.record.get("plans") or self._has_begun_calls:
                say(f"Finished calls are kept. To go on: planfold resume {self.run.id}{self._rows_flag}")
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
            pause = Pause.of(one.value)
            rows: dict[str, bool] = {}
            if self._rows and pause.rows:
                self._is_left_to_the_file = True
                rows = self._rows.decisions(self.run.record)
            if decision and pause.actions:  # What the file says comes first.
                replies[one.id] = pause.reply(rows, repeat({"type": decision}))
            elif rows:
                replies[one.id] = {"rows": rows}
        return replies

    def _replies_in_the_file(self, waiting: list[Interrupt]) -> Replies:
        """A stopped run has come back to its pause. A file that no longer fits that is just written again."""
        try:
            return self._given_replies(waiting, None, ())
        except UsageError:
            return {}

    def _ask(self, waiting: list[Interrupt]) -> Replies:
        """Empty if nobody is there to reply."""
        replies: Replies = {}
        for one in waiting:
            actions = asking.actions_in(one.value)
            is_allowed = bool(actions) and not any(asking.needs_asking(action, self._always) for action in actions)
            if not is_allowed:
                self._explain_undeclared(actions)
            if not is_allowed and (pause := Pause.of(one.value)).rows:
                try:
                    if reply := self._ask_about_rows(pause):
                        replies[one.id] = reply
                except EOFError:
                    return {}
            elif is_allowed or asking.can_ask():
                try:
                    replies[one.id] = {"decisions": asking.ask(actions, self._always)} if actions else ask_question(one)
                except EOFError:
                    return {}
            elif actions:
                asking.show_waiting(actions)
            else:
                show_question(one)
        return replies

    def _ask_about_rows(self, pause: Pause) -> dict[str, Any] | None:
        rows = pause.rows
        others = pause.outside_rows
        show_rows(rows)
        may_ask = asking.can_ask() and not self._is_left_to_the_file
        decisions = ask_about_rows(rows) if may_ask else {}
        if len(decisions) == len(rows):
            return pause.reply(decisions, iter(asking.ask(others, self._always)))
        if may_ask:
            self._is_left_to_the_file = True
            self._use_a_rows_file()
        if others and not decisions:
            say("Outside the rows:")
            asking.show_waiting(others)
        return {"rows": decisions} if decisions else None

    def _use_a_rows_file(self) -> None:
        if not self._rows:
            self._rows = RowsOption(self._new_rows_file, self._folder)
            self.run.command["rows"] = self._rows.path
            self._history.keep(self.run)

    @property
    def _new_rows_file(self) -> str:
        return f"rows-{self.run.id}.csv"

    @property
    def _rows_flag(self) -> str:
        return f" {self._rows.flag}" if self._rows else ""

    def _explain_undeclared(self, actions: list[asking.Action]) -> None:
        specs = filter(None, (self.index.catalogue.by_name.get(action["name"]) for action in actions))
        undeclared = [spec.name for spec in specs if not spec.effect]
        if undeclared and not self._has_explained:
            say(asking.how_to_declare_a_read(undeclared))
            self._has_explained = True

    async def _advance(self, given: Any) -> list[Interrupt]:
        view = View(sys.stdout if sys.stdout.isatty() and not self._json else None, self._limit)
        async with self._agent() as agent:
            # Tools may print, and stdout is the answer's.
            with redirect_stdout(sys.stderr), view:
                async for mode, item in agent.astream(given, self._config, stream_mode=["custom", "updates"]):
                    update: Any = item
                    if mode == "custom":
                        self._note(update)
                        view.handle(update)
                    elif record := _record_in(update):
                        self.run.record = record
                        self._writes_since_the_record.clear()
                        await asyncio.to_thread(self._history.keep, self.run)
            self._streamed = view.answer
            if self.run.has_ended:
                return []
            state = await agent.aget_state(self._config)
        if not state.next:  # The process died between the last step and its listing.
            self.run.record = state.values["run"]
            await asyncio.to_thread(self._history.keep, self.run)
        return _unanswered(state)

    def _note(self, event: Any) -> None:
        if not (isinstance(event, dict) and event.get("type") == "task"):
            return
        self._has_begun_calls = True
        if self._rows and event.get("row") is not None and event["effect"] != "read" and event["tries"]:
            self._writes_since_the_record[event["id"]] = event

    async def _waiting(self) -> list[Interrupt]:
        async with self._agent() as agent:
            state = await agent.aget_state(self._config)
        if not state.values:
            raise PlanfoldError(f"Run {self.run.id} stopped before it had done anything. Make the request again.")
        if (waiting := _unanswered(state)) and state.values.get("run"):
            self.run.record = state.values["run"]  # The listed one is older if the process died just after the pause.
        return waiting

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
        is_written = not self._rows or self._rows.write(record)
        is_saved = self._save_the_plan()
        if self._has_job_options and not record.get("rows"):
            say("This run has no rows from each(), so --job and --limit have had no effect.")
        for line in [*closing.rows_by_status(record), *self._last_lines(waiting)]:
            say(line)
        if not is_written and self._rows:
            say(f"To write the rows to another file: planfold resume {self.run.id} --rows {self._new_rows_file}")
        return int(record["status"] != "ok" or not is_written or not is_saved)

    def _last_lines(self, waiting: list[Interrupt]) -> list[str]:
        record = self.run.record
        if not waiting:
            budget = record["budget"] and getattr(self.settings, record["budget"], None)
            ways = closing.ways_on(record, self.run.id, self._rows_flag, budget)
            return [summary(record), *closing.estimate(record), *ways]
        resume = f"planfold resume {self.run.id}"
        questions = sum(not asking.actions_in(one.value) for one in waiting)
        if any(Pause.of(one.value).rows for one in waiting):
            ways = closing.ways_to_decide(self.run.id, self._rows and self._rows.flag, self._new_rows_file)
        else:
            ways = [f"To approve: {resume} --approve", f"To refuse: {resume} --reject"] * (questions < len(waiting))
        ways += [f"To answer: {resume}{' --answer TEXT' * questions}"] * bool(questions)
        return [f"Paused. {ways[0]}", *ways[1:]] if ways else []

    def _save_the_plan(self) -> bool:
        """The path stays with the run until the plan is saved, through pauses and retries. False if that fails."""
        if not (path := self.run.command.get("save")):
            return True
        shown = path.removeprefix(os.path.join(self._folder, ""))
        if not self.run.has_ended:
            say(f"The plan will be saved to {shown} when the run ends.")
            return True
        try:
            parameters = save_plan(self.run.record, path)
        except UsageError as error:
            say(f"The plan is not saved to {shown}. {error}")
            return False
        self.run.command["save"] = None
        self._history.keep(self.run)
        say(f"Saved the plan to {shown}. Its parameters: {', '.join(parameters) or 'none'}.")
        return True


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
