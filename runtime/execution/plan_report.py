"""Reads what the scheduler made of a plan into its report."""

from ...configs.secrets import Redactor
from ...plan.check.checker import Checker
from ...plan.errors import UnknownToolError
from ...plan.interpret.links import partly_read, unfinished
from ...plan.saved import fingerprint
from ...plan.schedule.report import PlanReport, StepReport
from ...plan.schedule.scheduler import Outcome, StepRun
from ...plan.syntax import LLM
from ...plan.values import as_data, to_text
from ..storage.draft import Draft
from ..storage.run_state import RunState


def plan_report(run: RunState, draft: Draft, checker: Checker, outcome: Outcome) -> PlanReport:
    redact = Redactor()
    errors = [redact(str(error)) for error in checker.errors] or ["The plan is empty."] * (not checker.steps)
    asking = [step.source for step in checker.steps if step.kind == "find_tools"]
    return PlanReport(
        text="\n".join(step.source for step in checker.steps) if draft.values and not errors else draft.text,
        origin=run.planning.origin,
        reason=run.planning.reason,
        errors=errors,
        steps=[_step_report(done, redact) for done in outcome.steps],
        is_cut=bool(draft.cut),
        asked_for=[*map(to_text, outcome.output.asked_for)] or [text.partition("(")[2][:-1] for text in asking],
        unknown_tools=[error.name for error in checker.errors if isinstance(error, UnknownToolError)],
        ending=outcome.output.ending and outcome.output.ending.kind,
        made_calls=any(t.tries and t.plan == len(run.plans) for done in outcome.steps for t in done.tasks),
        answer=_own_answer(outcome, is_watched=run.planning.origin != "saved"),
    )


def _step_report(done: StepRun, redact: Redactor) -> StepReport:
    step = done.step
    error = done.error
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
        results=step.binds,
        tasks=[task.id for task in done.tasks],
        tools={site.tool.plan_name: fingerprint(site.tool) for site in step.sites.values() if site.tool is not LLM},
    )


def _own_answer(outcome: Outcome, *, is_watched: bool) -> str | None:
    """The value of `answer(...)`, if the plan reached it and it is not empty. A model words a failure better."""
    if not (ending := outcome.output.ending) or ending.kind != "answer":
        return None
    if as_data(ending.value) in (None, [], {}, (), set()) or not (text := to_text(ending.value)).strip():
        return None
    if is_watched and outcome.is_out_of_date:
        return None
    tasks = [task for done in outcome.steps for task in done.tasks]
    if is_watched and any(task.is_error_shaped or task.is_overruled or task.has_more_to_say for task in tasks):
        return None
    # The plan's own wording knows nothing of these.
    edited = [task for task in tasks if task.edited]
    notes = [note for notes in outcome.output.notes.values() for note in notes]
    paged = unfinished([task for done in outcome.steps if not done.notes for task in done.tasks], tasks)
    notes += dict.fromkeys(partly_read(tasks))
    notes += dict.fromkeys(f"{task.tool} has further pages, which were not read." for task in paged)
    return "\n".join([text, *notes, *(f"{t.tool} ran as edited, with {to_text(t.args)}." for t in edited[:10])])
