"""`each`: a function for every row. The rows overlap, and the failure of one stops no other."""

from collections import Counter
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

from ..errors import FailedError, Jump, LimitError, PlanError, RefusedError, Stopped, clip
from ..rows import Row, RowWalk
from ..values import NotYet, shape, to_json
from .iteration import Iteration
from .parts import Ending, Parts
from .row_queue import RowQueue
from .scopes import Frame

Outcome = dict[str, Any]
_MOST_NAMED = 5


class Each:
    def __init__(self, run: Iteration, frame: Frame, function: Any) -> None:
        self._run = run
        self._frame = frame
        self._function = function
        self._job = run.look.rows
        self._is_inner = bool(self._job.walk)  # Then it is only a part of the row that it is in.

    def outcomes(self, given: Any, keys_of: Callable[[list[Any]], list[Any]] | None) -> list[Outcome]:
        run = self._run
        self._items = run.items(given, self._frame, "rows")
        self._keys = run.look.once(self._frame, "row keys", partial(self._checked_keys, keys_of))
        self._rows = self._rows_of_the_job()
        self._count = run.look.once(self._frame, "count", self._count_within_the_limit)
        run.flow.decide(run.flow.read)
        endings = self._walk()
        for ending in endings:
            if isinstance(ending.stop, Jump):
                raise ending.stop
        outcomes = [_outcome(key, ending) for key, ending in zip(self._keys, endings, strict=False)]
        self._end(outcomes, endings)
        return outcomes

    def _checked_keys(self, keys_of: Callable[[list[Any]], list[Any]] | None) -> list[Any]:
        if len(self._items) > self._job.most:
            raise LimitError(f"each() has more than {self._job.most:,} rows (max_tasks). Filter them first.")
        if keys_of:
            return _distinct(keys_of(self._items))
        if self._job.rules.is_named and not self._is_inner:
            raise RefusedError('A named job remembers its rows by their keys, so each() needs one, as in key="id".')
        return list(range(1, len(self._items) + 1))

    def _rows_of_the_job(self) -> list[Row]:
        def fresh() -> list[Row]:
            rows = [Row(key) for key in self._keys]
            for row in () if self._is_inner else rows:
                row.is_passed_over = str(row.key) in self._job.rules.passed_over
            return rows

        rows = self._run.look.once(self._frame, "job rows", fresh)
        if not self._is_inner:
            self._job.by_form[self._frame.path] = rows
        return rows

    def _count_within_the_limit(self) -> int:
        limit = None if self._is_inner else self._job.rules.limit
        new = [place for place, row in enumerate(self._rows) if not row.is_passed_over]
        return new[limit] if limit is not None and len(new) > limit else len(self._rows)

    def _walk(self) -> list[Ending]:
        """The first row that is not finished is walked for good, and those after it only ahead."""
        look = self._run.look
        parts = Parts(self._run, self._frame)
        queue = look.once(self._frame, "queue", partial(RowQueue, self._count, self._job.concurrency))
        first_ahead = 0
        for first_ahead, done in look.turns(self._frame, "row"):
            if first_ahead == self._count or look.is_ahead:
                break
            self._walk_row(first_ahead, done, parts, queue)
        for position in queue.due(first_ahead, self._job.generation):
            self._walk_row(position, {}, parts, queue)
        self._job.has_more |= queue.has_more
        endings = parts.endings()
        if len(endings) < self._count:
            raise NotYet
        return endings

    def _walk_row(self, position: int, done: dict[Any, Any], parts: Parts, queue: RowQueue) -> None:
        run = self._run
        job = self._job
        row = self._rows[position]
        item = self._items[position]
        outer = job.walk
        job.walk = walk = outer or RowWalk(str(row.key), position >= queue.stopped_from)
        begun = len(walk.in_flight)
        run.meter.spend()
        turn = self._frame.within(self._frame.scope, done, f"{self._frame.path}.{position}")
        work = partial(_pass_over, job.rules.passed_over[walk.key]) if row.is_passed_over else self._call(item)
        try:
            ending = parts.walk(turn, work, partial(run.look.skip_uses, [self._function, item]))
        finally:
            job.walk = outer
        if ending and not outer:
            _note(row, ending)
        row.is_prepared = walk.needs_a_person
        has_failed = row.status in ("failed", "unknown") and walk.key not in job.rules.failed_before
        queue.note(position, walk.in_flight[begun:], has_failed=has_failed)

    def _call(self, item: Any) -> Callable[[Frame], Any]:
        return partial(self._run.call, self._function, [item], {})

    def _end(self, outcomes: list[Outcome], endings: list[Ending]) -> None:
        """What follows in the plan takes for granted that every row has been tried."""
        run = self._run
        own = [outcome for outcome, row in zip(outcomes, self._rows, strict=False) if not row.is_passed_over]
        reasons = Counter(self._job.rules.passed_over[str(row.key)] for row in self._rows if row.is_passed_over)
        notes = [f"Passed over {count:,} of {len(self._rows):,} rows. {why}" for why, count in reasons.items()]
        stops = [ending.stop for ending in endings if isinstance(ending.stop, Stopped)]
        if skipped := next((stop for stop in stops if stop.status == "skipped"), None):  # As by a budget.
            run.look.stop(skipped)
            raise NotYet
        untried = sum(stop.status == "waiting" for stop in stops)
        if untried and not self._is_inner:
            first = next((outcome["error"] for outcome in own if outcome["status"] != "done"), "")
            self._stop("failures")
            error = FailedError(f"Nearly all rows were failing, so {untried:,} were not tried. The first: {first}")
            error.catchable = False
            raise error
        for note in [*notes, *filter(None, [_unfinished(own)])]:
            run.note(note)
        if self._count < len(self._rows):
            self._stop("limit")
            new = len(self._rows) - reasons.total()
            raise Jump("answer", f"Tried the first {len(own):,} of {new:,} rows, and stopped there.")

    def _stop(self, cause: Any) -> None:
        if not self._run.look.is_ahead:
            self._job.stopped_by = cause


def _pass_over(reason: str, frame: Frame) -> None:
    raise Stopped(reason, "rejected")


def _note(row: Row, ending: Ending) -> None:
    """A copy of the result, since a look ahead takes back what it built."""
    outcome = _outcome(row.key, ending)
    is_left = isinstance(ending.stop, Stopped) and ending.stop.status in ("skipped", "waiting")
    row.status = "waiting" if is_left else outcome["status"]
    row.error = outcome["error"]
    row.failed_calls = ending.stop.calls if isinstance(ending.stop, PlanError) else ()
    with suppress(PlanError, RecursionError):
        row.result = to_json(ending.value)


def _unfinished(outcomes: list[Outcome]) -> str:
    left = [outcome for outcome in outcomes if outcome["status"] != "done"]
    if not left:
        return ""
    named = [f"{one['key']} ({one['status']}: {clip(one['error'], 120)})" for one in left[:_MOST_NAMED]]
    more = f", and {len(left) - len(named):,} more" if len(left) > len(named) else ""
    return f"Not done: {len(left):,} of {len(outcomes):,} rows. {', '.join(named)}{more}."


def _distinct(keys: list[Any]) -> list[Any]:
    for position, key in enumerate(keys, 1):
        is_blank = isinstance(key, str) and not key.strip()
        if is_blank or key is None or isinstance(key, list | dict | set):
            found = "an empty one" if is_blank else shape(key)
            raise RefusedError(f"each() needs a text or a number as each row's key, but row {position} has {found}.")
    for key, count in Counter(map(str, keys)).most_common(1):
        if count > 1:
            raise RefusedError(f"each() needs a key that differs for each row, but {count} rows have {clip(key, 60)}.")
    return keys


def _outcome(key: Any, ending: Ending) -> Outcome:
    match ending.stop:
        case Stopped(status=status, message=error):
            status = "unknown" if status == "unknown" else "skipped"
        case PlanError(message=error):
            status = "failed"
        case _:
            status = "done"
            error = None
    return {"key": key, "status": status, "result": ending.value, "error": error}
