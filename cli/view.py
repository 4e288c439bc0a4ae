"""Shows a run as it happens: redrawn in place in a terminal, and line by line anywhere else."""

import json
import os
import sys
import threading
from collections import Counter
from typing import Any, TextIO

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from .plain import counted, one_line, plain, say
from .progress import Progress

Event = dict[str, Any]
_WORDS = {"ok": "done", "error": "failed", "pending": "held", "approved": "waiting"}
_STYLES = {
    "running": "cyan",
    "waiting": "dim",
    "held": "yellow",
    "failed": "red",
    "rejected": "yellow",
    "done": "green",
}
_ACTIVE = {"running", "waiting"}
_MOST_ROWS = 12
SECONDS_BETWEEN_LINES = 3


class _Step:
    """The calls of one step to one tool. A fan-out is one row, with counts."""

    def __init__(self) -> None:
        self.states: dict[str, str] = {}
        self.counts: Counter[str] = Counter()
        self.shown: Event = {}

    def update(self, task: Event) -> None:
        if before := self.states.get(task["id"]):
            self.counts[before] -= 1
        self.states[task["id"]] = state = _WORDS.get(task["status"]) or task["status"]
        self.counts[state] += 1
        if not self.shown.get("error") or len(self.states) == 1:
            self.shown = task

    def row(self, width: int) -> Text:
        task, counts = self.shown, +self.counts
        state = next((state for state in _STYLES if state in counts), "skipped")
        if len(self.states) > 1:
            call, end = f"{task['tool']} x {len(self.states):,}", ", ".join(f"{n:,} {s}" for s, n in counts.items())
        else:
            arguments = ", ".join(json.dumps(value, ensure_ascii=False)[:200] for value in task["args"].values())
            call, end = f"{task['tool']}({arguments})", f"{task['ended'] - task['started']:.2f} s" * (state == "done")
        call = one_line(f"{task['step']}: {call}", max(20, width - len(end) - 13))
        row = Text.assemble((f"  {state:9}", _STYLES.get(state, "dim")), call, (f"  {end}" if end else "", "dim"))
        if task["error"] and state in ("failed", "skipped"):
            row.append(f"\n{'':11}{one_line(task['error'], 2 * (width - 11))}", "dim")
        return row


class View:
    """Progress goes to stderr. The answer streams to `answer_to`, if that is given."""

    def __init__(self, answer_to: TextIO | None, limit: int | None = None) -> None:
        is_live = sys.stderr.isatty() and not os.environ.get("NO_COLOR") and os.environ.get("TERM") != "dumb"
        self._console = Console(file=sys.stderr, force_terminal=is_live, soft_wrap=not is_live, highlight=False)
        self._answer_to, self._answer_id = answer_to, ""
        self.answer = ""
        self._steps: dict[tuple[int, str, str], _Step] = {}
        self._partial, self._doing = "", "Starting"
        self._plan_number = self._next_plan = -1
        self._spinner = Spinner("dots", style="dim")
        self._progress = Progress(limit)
        self._has_stopped = threading.Event()
        self._live = Live(console=self._console, get_renderable=self._draw, transient=True) if is_live else None

    def __enter__(self) -> "View":
        if self._live:
            self._live.start()
        else:
            threading.Thread(target=self._log_progress, daemon=True).start()
        return self

    def __exit__(self, *error: object) -> None:
        self._settle()
        self._stop()
        if self.answer:
            print(file=self._answer_to, flush=True)

    def handle(self, event: Any) -> None:
        match event:
            case {"type": "tools", "tools": tools}:
                self._print(Text.assemble(("Tools: ", "bold"), plain(", ".join(t["name"] for t in tools) or "none")))
                self._doing = "Planning"
            case {"type": "plan_text", "plan": number, "text": text}:
                self._plan_text(number, text)
            case {"type": "task", "plan": number, "step": step, "tool": tool}:
                self._steps.setdefault((number, step, tool), _Step()).update(event)
                self._doing = "Working"
            case {"type": "rows", "prepared": _}:
                self._progress.update(event)
            case {"type": "replan", "kind": kind, "reason": reason}:
                self._settle()
                label = "Repairing: " if kind == "repair" else "Replanning: "
                self._print(Text.assemble((label, "yellow"), one_line(reason, 400)))
            case {"type": "answer", "id": id, "text": text}:
                self._answer_text(id, text)

    def planned(self, *, as_answer: bool = False) -> None:
        """Print the plan's last line, unless it is a reply in plain words, which follows as the answer."""
        if self._partial.strip() and not as_answer:
            self._plan_line(self._partial)
        self._partial = ""

    def _plan_text(self, number: int, text: str) -> None:
        *lines, self._partial = (self._partial + text).split("\n")
        self._next_plan = number
        for line in filter(str.strip, lines):
            self._plan_line(line)

    def _plan_line(self, line: str) -> None:
        if self._plan_number != self._next_plan:
            self._plan_number = self._next_plan
            self._print(Text("Plan:", "bold"))
        self._print(Text(f"  {plain(line.rstrip())}"))

    def _answer_text(self, id: str, text: str) -> None:
        if id != self._answer_id:
            self.planned(as_answer=not self._steps and text.strip().endswith(self._partial.strip()))
            self._settle()
            self._stop()
        if self._answer_to:
            restart, self.answer = ("\n", "") if self.answer and id != self._answer_id else ("", self.answer)
            self.answer += text
            print(restart + plain(text), end="", file=self._answer_to, flush=True)
        self._answer_id = id

    def _settle(self) -> None:
        """Leave the rows on the screen for good."""
        self.planned()
        steps, self._steps = list(self._steps.values()), {}
        if steps:
            self._print(Group(Text("Tasks:", "bold"), *self._rows(steps, 4 * _MOST_ROWS)))

    def _log_progress(self) -> None:
        """By the clock, so that a job that stands still shows it."""
        while not self._has_stopped.wait(SECONDS_BETWEEN_LINES):
            if self._progress.settled < self._progress.total:
                say(self._progress.text())

    def _stop(self) -> None:
        self._has_stopped.set()
        if self._live:
            self._live.stop()

    def _print(self, text: RenderableType) -> None:
        self._console.print(text)

    def _draw(self) -> RenderableType:
        steps = list(self._steps.values())
        is_busy = any(step.counts[state] for step in steps for state in _ACTIVE)
        self._spinner.update(text=Text("Reading the results" if steps and not is_busy else self._doing, "dim"))
        partial = [Text(f"  {plain(self._partial[-400:])}")] if self._partial.strip() else []
        return Group(*partial, *self._rows(steps, _MOST_ROWS), *self._bar(), self._spinner)

    def _bar(self) -> list[RenderableType]:
        progress = self._progress
        if not progress.total:
            return []
        line = Table.grid(padding=(0, 1))
        line.add_row(" ", ProgressBar(progress.total, progress.settled, width=20), Text(progress.text()))
        return [line]

    def _rows(self, steps: list[_Step], limit: int) -> list[Text]:
        kept = set(sorted(steps, key=lambda step: step.counts["done"] == len(step.states))[:limit])
        rows = [step.row(self._console.width) for step in steps if step in kept]
        return rows + [Text(f"  and {counted(len(steps) - limit, 'more step')}", "dim")] * (len(steps) > limit)


def summary(record: dict[str, Any]) -> str:
    usage, calls = record["usage"], sum(bool(task["tries"]) and task["tool"] != "llm" for task in record["tasks"])
    labels = {"cached_tokens": "cached", "cache_write_tokens": "written to the cache"}  # Old records lack the writes.
    cached = ", ".join(f"{usage[key]:,} {label}" for key, label in labels.items() if usage.get(key))
    cached = cached and f" ({cached})"
    tokens = (
        f"{'about ' * usage['estimated']}{usage['input_tokens']:,} tokens in{cached}, {usage['output_tokens']:,} out"
    )
    cost = "cost unknown" if usage["cost"] is None else usage["cost"] and f"${usage['cost']:.4f}"
    parts = [counted(usage["model_calls"], "model call"), counted(calls, "tool call"), usage["model_calls"] and tokens]
    return ", ".join(filter(None, [*parts, cost, f"{record['seconds']:.1f} s"]))
