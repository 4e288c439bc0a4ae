"""Runs a comparison: surveys the log, then plays the turns that have no result yet."""

import asyncio
import os
import shutil
import tempfile
import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import ExitStack, closing
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from filelock import FileLock, Timeout
from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.tools import BaseTool

from ..configs import PlanfoldError, Settings, UsageError
from ..configs.secrets import Redactor
from ..graphs.arguments import chosen_settings
from ..models import load_model
from ..models.client import Chat
from ..retrieval import ToolIndex
from ..tools.core.background import submit
from .comparison import Comparison
from .conversation import Conversation, Turn, Unreadable
from .fingerprint import fingerprint
from .log import read_log
from .results import RESULTS_VERSION, Results, open_results
from .summary import summarise
from .turns import Player

Tools = Iterable[BaseTool | Callable[..., Any]] | ToolIndex
Progress = Callable[[int, int], None]
_MOST_RAISED_IN_A_ROW = 20
_MOST_NAMED = 3


def compare(log: str | Path, tools: Tools, model: Chat | str, **options: Any) -> Comparison:
    """Play a log's conversations through Planfold, and make no write. The options are those of `acompare`."""
    # On a loop that lasts, since a model's client is tied to the first one that it meets. This suits notebooks too.
    future = submit(acompare(log, tools, model, **options))
    try:
        return future.result()
    finally:
        future.cancel()


async def acompare(
    log: str | Path,
    tools: Tools,
    model: Chat | str,
    *,
    settings: Settings | None = None,
    n: int | None = None,
    jobs: int = 4,
    live_reads: bool = False,
    system_prompt: str | None = None,
    results: str | Path | None = None,
    progress: Progress = lambda done, total: None,
    callbacks: Sequence[BaseCallbackHandler] = (),
) -> Comparison:
    """`n` takes only the first conversations, and `jobs` turns are played at once.

    `system_prompt` is for conversations that have none. `results` is a file, or a folder that exists, in which the
    turns are kept so that a stopped comparison goes on. `settings.max_cost` holds for the whole comparison.
    """
    for name, count in {"n": 1 if n is None else n, "jobs": jobs}.items():
        if type(count) is not int or count < 1:
            raise UsageError(f"{name} must be a whole number above 0, not {count!r}.")
    log = Path(log)
    with closing(read_log(log)) as entries:
        _require_a_conversation(log, entries)
    settings = chosen_settings(settings, tools)
    index = tools if isinstance(tools, ToolIndex) else ToolIndex(tools, settings=settings)
    chat = load_model(model, settings)
    player = Player(index, chat, settings, live_reads=live_reads, system_prompt=system_prompt, callbacks=callbacks)
    key = fingerprint(log, index.catalogue, chat, settings, live_reads, system_prompt)

    with ExitStack() as unless_returned:
        place = Path(results or tempfile.mkdtemp(prefix="planfold-compare-"))
        if not results:
            unless_returned.callback(shutil.rmtree, place, ignore_errors=True)
        path = place / f"{key[:24]}.sqlite" if place.is_dir() else place
        with _locked(path, log), open_results(path, key) as kept:
            survey = _Survey()
            kept.replace_unreadable(survey.read(log, n))
            work = _Work(player, kept, settings.max_cost, lambda done: progress(done, survey.turns))
            await work.play(_turns(log, survey.conversations), jobs)
            summary = {
                "version": RESULTS_VERSION,
                "conversations": survey.conversations,
                "turns_in_log": survey.turns,
                "unreadable": survey.unreadable,
                "first_unreadable": list(islice(kept.unreadable(), _MOST_NAMED)),
                "stopped": work.stopped,
                "spent": kept.spent,
                "unit": player.tariff.unit,
                "live_reads": live_reads,
                **summarise(kept.turns(survey.conversations)),
            }
        comparison = Comparison(summary, path, key)
        weakref.finalize(comparison, unless_returned.pop_all().close)
    return comparison


def _require_a_conversation(log: Path, entries: Iterator[Conversation | Unreadable]) -> None:
    first = next(entries, None)
    if isinstance(first, Conversation) or any(isinstance(entry, Conversation) for entry in entries):
        return
    cause = f"{first.where}: {first.cause}" if first else "it is empty"
    raise UsageError(
        f"The log {log} has no conversation that can be read ({cause}). "
        'Put each whole conversation on one line, as a list of messages or as {"messages": [...]}.'
    )


def _locked(path: Path, log: Path) -> Any:
    """Two runs of one comparison would pay for each turn twice."""
    if not path.parent.is_dir() or not os.access(path.parent, os.W_OK):
        raise UsageError(f"Cannot keep results in {path}. Name a file in a folder that exists and can be written.")
    if path.exists() and path.samefile(log):
        raise UsageError(f"{path} is the log. Name another file for the results.")
    try:
        return FileLock(f"{path}.lock").acquire(timeout=0)
    except Timeout:
        raise PlanfoldError(f"Another comparison is writing to {path}. Wait for it to end.") from None


@dataclass
class _Survey:
    conversations: int = 0
    turns: int = 0
    unreadable: int = 0

    def read(self, log: Path, most: int | None) -> Iterator[dict[str, str]]:
        """Counts, and gives the entries that cannot be read."""
        redact = Redactor()
        for entry in read_log(log):
            if isinstance(entry, Unreadable):
                self.unreadable += 1
                yield {"where": redact.error(entry.where), "cause": redact.error(entry.cause)}
                continue
            self.conversations += 1
            self.turns += len(entry.turns)
            if self.conversations == most:
                return


def _turns(log: Path, conversations: int) -> Iterator[tuple[int, Conversation, Turn]]:
    readable = (entry for entry in read_log(log) if isinstance(entry, Conversation))
    for number, conversation in enumerate(islice(readable, conversations), 1):
        for turn in conversation.turns:
            yield number, conversation, turn


@dataclass
class _Work:
    player: Player
    results: Results
    max_cost: float | None
    progress: Callable[[int], None]
    stopped: str | None = None
    done: int = 0
    raised_in_a_row: int = 0

    async def play(self, turns: Iterator[tuple[int, Conversation, Turn]], jobs: int) -> None:
        self.progress(0)
        try:
            async with asyncio.TaskGroup() as group:
                for _ in range(jobs):
                    group.create_task(self._work(turns))
        except ExceptionGroup as errors:
            raise errors.exceptions[0] from None

    async def _work(self, turns: Iterator[tuple[int, Conversation, Turn]]) -> None:
        for number, conversation, turn in turns:
            if not self.results.has(number, turn.number):
                self.stopped = self.stopped or self._reason_to_stop()
                if self.stopped:
                    return
                result = await self.player.play(conversation, turn)
                self.results.add(number, result)
                self.raised_in_a_row = self.raised_in_a_row + 1 if result["raised"] else 0
                if result["budget"] == "max_cost":
                    self.stopped = f"One turn needs more than max_cost, which is {self.max_cost}. Raise it to go on."
            self.done += 1
            self.progress(self.done)
            await asyncio.sleep(0)  # A long stretch of finished turns must not hold up Ctrl-C.

    def _reason_to_stop(self) -> str | None:
        if self.max_cost and self.results.spent >= self.max_cost:
            return f"It reached max_cost, which is {self.max_cost}. Run it again with a larger one to go on."
        if self.raised_in_a_row >= _MOST_RAISED_IN_A_ROW:
            return f"{self.raised_in_a_row} turns in a row raised an error. Mend the cause, and run it again to go on."
        return None
