"""What has happened in a run, written for a model: within a budget, and with tools' text marked as data."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from ..configs.secrets import Redactor
from ..plan.errors import clip
from ..plan.functions import quote
from ..plan.ledger import Task
from ..plan.report import Origin, PlanReport, StepReport
from ..plan.values import to_json, to_text
from .excerpt import excerpt, shares, size

_BYTES_PER_TOKEN = 4
_USED_SHARE = 12  # A result that a later step has already used gets at most this fraction of the budget.
_NO_VALUE: Any = object()


@dataclass
class _Item:
    heading: str
    value: Any = _NO_VALUE
    is_used: bool = False
    remark: str = ""


@dataclass(frozen=True)
class Observations:
    plans: list[PlanReport]
    tasks: Mapping[str, Task]
    results: Mapping[str, Any]
    request: str

    def evidence(self, tokens: int) -> str:
        """Each step with its result or its failure."""
        budget = tokens * _BYTES_PER_TOKEN
        items, left_out = _within(self._items(), budget // 2)
        room = budget - sum(size(item.heading + item.remark) for item in items)
        wanted = [0 if item.value is _NO_VALUE else size(item.value) for item in items]
        wanted = [min(w, budget // _USED_SHARE) if item.is_used else w for w, item in zip(wanted, items, strict=True)]
        lines = [f"[… {left_out:,} earlier steps left out]"] * bool(left_out)
        for item, share in zip(items, shares(wanted, room), strict=True):
            lines.append(item.heading)
            if item.value is not _NO_VALUE:
                lines.append(quote(excerpt(item.value, max(share, 40), self.request)))
            lines += [item.remark] * bool(item.remark)
        if self.plans and (errors := self.plans[-1].errors):
            lines.append(f"The plan was faulty, so its remaining steps and its writes were not run: {errors[0]}")
        return Redactor()("\n".join(lines))

    def feedback(self, origin: Origin, reason: str, tokens: int) -> str:
        """What the planner is told for a further plan. A repair sees the shapes of results, not the results."""
        if not self.plans:
            return ""
        if origin == "replan":
            return f"Done so far:\n{self.evidence(tokens)}\nMissing: {reason}\nPlan only what is left."
        last = self.plans[-1]
        failed_calls = [self._failure(step) for step in last.steps if step.status == "error" and not step.repairable]
        return Redactor()(
            f"Your last plan:\n{clip(last.text.strip(), tokens * 2)}\nIts faults:\n{quote(reason)}\n"
            + "".join(f"{failure}\n" for failure in failed_calls[:5])
            + "Write the whole plan again, corrected. Calls that have finished are not made again."
        )

    def results_as_text(self, tokens: int = 500) -> str:
        """For a person, when no model is there to word them."""
        items = [item for item in self._items() if item.value is not _NO_VALUE]
        items, left_out = _within(items, tokens * _BYTES_PER_TOKEN)
        given = shares([size(item.value) for item in items], tokens * _BYTES_PER_TOKEN)
        lines = [f"{i.heading}: {to_text(excerpt(i.value, max(s, 40)))}" for i, s in zip(items, given, strict=True)]
        return Redactor()("\n".join([f"[… {left_out:,} earlier results left out]"] * bool(left_out) + lines))

    def _items(self) -> list[_Item]:
        plans = self.plans
        last = plans[-1].steps if plans else []
        redone = {step.name for step in last}
        # Of earlier plans, only what still stands: results, and calls that failed and were not planned again.
        steps = [
            step
            for plan in plans[:-1]
            for step in plan.steps
            if step.results or (step.status == "error" and not step.repairable and step.name not in redone)
        ] + last
        used = {name for step in steps if step.status == "ok" and step.kind == "value" for name in step.reads}
        join = next((step for step in last if step.kind == "join" and step.status == "ok" and step.reads), None)
        focus = join and {*(join.results or join.reads)}
        made = {name for step in steps for name in step.results}
        earlier = {name for step in last for name in step.reads if name not in made and name in self.results} - redone
        items = [_Item(f"{name} (from earlier)", to_json(self.results[name]), name in used) for name in sorted(earlier)]
        for step in steps:
            if step.status == "ok" and step.results:
                values = {name: to_json(self.results[name]) for name in step.results}
                item = _Item(clip(step.source, 400), values[step.results[0]] if len(values) == 1 else values)
                item.is_used = used.issuperset(values) and not (focus and focus.intersection(values))
                if focus and not focus.intersection(values) and step in last and (item.is_used or not step.tasks):
                    item.value = _NO_VALUE
                item.remark = " ".join([*step.notes, *self._edits(step)])
                items.append(item)
            elif step.status != "ok" and (step.kind == "value" or step.status == "error"):
                tasks = [self.tasks[id] for id in step.tasks]
                done = [{"args": task.args, "result": task.result} for task in tasks if task.status == "ok"]
                items.append(_Item(clip(step.source, 400), done or _NO_VALUE, remark=self._failure(step)))
        return items

    def _edits(self, step: StepReport) -> list[str]:
        edited = [task for id in step.tasks if (task := self.tasks[id]).edited]
        return [f"The user changed a call to {task.tool} with {clip(to_text(task.args))}." for task in edited[:5]]

    def _failure(self, step: StepReport) -> str:
        if step.status != "error":
            return "Skipped, because a step that it needs did not finish."
        counts = Counter(self.tasks[id].status for id in step.tasks)
        tally = f" (calls: {', '.join(f'{n} {status}' for status, n in counts.items())})" if len(step.tasks) > 1 else ""
        return f"{step.name} failed{tally}: {quote(clip(step.error or '', 600))}"


def _within(items: list[_Item], limit: int) -> tuple[list[_Item], int]:
    """The last items whose headings fit."""
    count = 0
    for item in reversed(items):
        if (limit := limit - size(item.heading + item.remark) - 20) < 0 and count:
            break
        count += 1
    return items[len(items) - count :], len(items) - count
