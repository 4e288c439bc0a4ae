"""Takes a stored run forward: streams it, asks for approvals, and says how it ended."""

import asyncio
import os
import re
import secrets
import sys
from argparse import Namespace
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, redirect_stdout
from typing import Any, Self

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.store.sqlite.aio import AsyncSqliteStore
from langgraph.types import Command
from pydantic import ValidationError

from ..configs import PlanfoldError, Settings, UsageError
from ..configs.model_options import secrets_in
from ..configs.paths import cache_dir
from ..graphs.factory import Graph, create_agent
from ..retrieval.store import key_of
from ..runtime.plan_cache import SCOPE_KEY
from . import asking
from .history import LOCK_SECONDS, History, StoredRun
from .plain import say, show, show_json
from .report import write_report
from .setup import check_writable, given_options, open_index, require_callable
from .view import View, summary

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
        command = {"folder": os.getcwd(), "config": config, "options": options, "apis": apis}
        if table := options.get("model_options"):
            command["withheld"] = [name for name, value in table.items() if any(secrets_in({name: value}))]
            options["model_options"] = {name: table[name] for name in table if name not in command["withheld"]}
        self.run = StoredRun(stored.id if stored else secrets.token_hex(4), command, stored.record if stored else {})
        self._config: RunnableConfig = {"configurable": {"thread_id": self.run.id, SCOPE_KEY: "command line"}}
        self._loop = asyncio.Runner()  # One loop for every turn, since async clients are tied to theirs.
        self._held = self._history.holding(self.run.id)
        self._streamed, self._has_begun_calls = "", False

    def __enter__(self) -> Self:
        self._held.__enter__()
        return self

    def __exit__(self, *error: Any) -> None:
        self._loop.close()
        self._held.__exit__(*error)

    def start(self, given: dict[str, Any] | None, decision: str | None = None) -> int:
        """`None` continues the run. `decision` answers for calls that already wait. Returns the exit code."""
        try:
            waiting = self._loop.run(self._waiting()) if given is None else []
            waiting = waiting or self._loop.run(self._advance(given))
            while waiting and (decisions := self._decide(waiting, decision)):
                decision = None
                try:
                    waiting = self._loop.run(self._advance(Command(resume={"decisions": decisions})))
                except ValidationError as error:
                    say(error.errors()[0]["msg"].removeprefix("Value error, "))
        except (KeyboardInterrupt, PlanfoldError):
            if self.run.record.get("tasks") or self.run.record.get("plans") or self._has_begun_calls:
                say(f"Finished calls are kept. To go on: planfold resume {self.run.id}")
            raise
        return self._finish()

    def _decide(self, waiting: list[asking.Action], decision: str | None) -> list[asking.Decision] | None:
        if decision:
            return [{"type": decision}] * len(waiting)
        if not asking.can_ask():
            asking.show_waiting(waiting)
            return None
        try:
            return asking.ask(waiting)
        except EOFError:
            return None

    async def _advance(self, given: Any) -> list[asking.Action]:
        waiting: list[asking.Action] = []
        view = View(sys.stdout if sys.stdout.isatty() and not self._json else None)
        async with self._agent() as agent:
            # Tools may print, and stdout is the answer's.
            with redirect_stdout(sys.stderr), view:
                async for mode, item in agent.astream(given, self._config, stream_mode=["custom", "updates"]):
                    update: Any = item
                    if mode == "custom":
                        self._has_begun_calls |= isinstance(update, dict) and update.get("type") == "task"
                        view.handle(update)
                    elif "__interrupt__" in update:
                        waiting = update["__interrupt__"][0].value["action_requests"]
                    elif record := (next(iter(update.values())) or {}).get("run"):
                        self.run.record = record
                        await asyncio.to_thread(self._history.keep, self.run)
            if not self.run.has_ended and not waiting:  # The process died between the last step and its listing.
                self.run.record = (await agent.aget_state(self._config)).values["run"]
                await asyncio.to_thread(self._history.keep, self.run)
        self._streamed = view.answer
        return waiting

    async def _waiting(self) -> list[asking.Action]:
        async with self._agent() as agent:
            state = await agent.aget_state(self._config)
        if not state.values:
            raise PlanfoldError(f"Run {self.run.id} stopped before it had done anything. Make the request again.")
        return state.interrupts[0].value["action_requests"] if state.interrupts else []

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

    def _finish(self) -> int:
        record = self.run.record
        if self._json:
            show_json({"answer": record["answer"], "run": record})
        elif record["answer"] and self._streamed.strip() != record["answer"].strip():
            show(record["answer"])
        if self._report:
            write_report(record, self._report)
        if record["status"] == "paused":
            resume = f"planfold resume {self.run.id}"
            say(f"Paused. To approve: {resume} --approve\nTo refuse: {resume} --reject")
        else:
            say(summary(record))
        return int(record["status"] != "ok")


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
