"""Reads what the scheduler made of a plan into its report, and keeps the steps' values."""

import ast

from ..configs.secrets import Redactor
from ..plan.checker import Checker
from ..plan.errors import UnknownToolError
from ..plan.report import PlanReport, StepReport
from ..plan.saved import fingerprint
from ..plan.scheduler import StepRun
from ..plan.syntax import LLM, Step
from ..plan.values import as_data, to_text
from .invocation import Draft
from .results import Results
from .state import RunState

_JOINED = "(join)"  # Where the value of a join() over expressions is kept. No plan can name it.


def plan_report(run: RunState, draft: Draft, checker: Checker, steps: list[StepRun]) -> PlanReport:
    redact, values = Redactor(), {done.step.name: done.value for done in steps if done.status == "ok"}
    errors = [redact(str(error)) for error in checker.errors] or ["The plan is empty."] * (not checker.steps)
    asking = [step for step in checker.steps if step.kind == "find_tools"]
    return PlanReport(
        text="\n".join(step.source for step in checker.steps) if draft.values and not errors else draft.text,
        origin=run.origin,
        reason=run.reason,
        errors=errors,
        steps=[_step_report(done, redact) for done in steps],
        is_cut=bool(draft.cut),
        asked_for=[to_text(values.get(step.name) or ast.unparse(step.value)) for step in asking],
        unknown_tools=[error.name for error in checker.errors if isinstance(error, UnknownToolError)],
        answer=_own_answer(steps),
    )


def _step_report(done: StepRun, redact: Redactor) -> StepReport:
    step, error = done.step, done.error
    return StepReport(
        name=step.name,
        line=step.line,
        source=step.source,
        kind=step.kind,
        status=done.status,
        error=error and redact(error.message),
        repairable=bool(error and error.repairable),
        notes=done.notes,
        needs=sorted(step.needs),
        reads=sorted(step.reads),
        tasks=list(dict.fromkeys(task.id for task in done.tasks)),
        tools={site.tool.plan_name: fingerprint(site.tool) for site in step.sites.values() if site.tool is not LLM},
    )


def keep_results(results: Results, plans: list[PlanReport], steps: list[StepRun]) -> None:
    owners = {name: step for earlier in plans for step in earlier.steps for name in step.results}
    for report, done in zip(plans[-1].steps, steps, strict=True):
        values = {_JOINED: done.value} if _joins_expressions(done.step) else done.names
        if done.status != "ok":  # A later plan must not take an earlier turn's value for this step's.
            for name in set(done.step.binds) - done.step.reads - owners.keys():
                results.stored.pop(name, None)
            continue
        for name, value in values.items():
            displaced = results.keep(name, value, done.step.source)
            if owner := owners.get(name):
                owner.results.remove(name)
                if displaced and owner.tasks:  # A name used twice must not cost the joiner the first result.
                    owner.results.append(alias := f"{name}_{len(results)}")
                    results.stored[alias] = displaced
            owners[name] = report
            report.results.append(name)


def _joins_expressions(step: Step) -> bool:
    parts = step.value.elts if step.kind == "join" and isinstance(step.value, ast.Tuple) else []
    return not all(isinstance(part, ast.Name) for part in parts)


def _own_answer(steps: list[StepRun]) -> str | None:
    """The value of `answer(...)`, if every step succeeded and it is not empty."""
    if not steps or steps[-1].step.kind != "answer" or any(done.status != "ok" for done in steps):
        return None
    value = steps[-1].value
    if as_data(value) in (None, [], {}, (), set()) or not to_text(value).strip():
        return None
    # The plan's own wording knows nothing of these.
    edited = [task for done in steps for task in done.tasks if task.edited]
    notes = [note for done in steps for note in done.notes]
    notes += [f"{task.tool} ran as edited, with {to_text(task.args)}." for task in edited[:10]]
    return "\n".join([to_text(value), *notes])
