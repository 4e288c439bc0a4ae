"""After a plan has run as far as it can: keeps its results, and decides what comes next. No model is asked."""

import ast

from ..plan.checker import Checker
from ..plan.errors import UnknownToolError
from ..plan.saved import fingerprint
from ..plan.scheduler import StepRun
from ..plan.syntax import LLM, Step
from ..plan.values import as_data, to_text
from .evidence import JOINED
from .llm_step import without_thinking
from .progress import Draft, PlanReport, StepReport
from .run import Run


def review(run: Run, draft: Draft, checker: Checker, steps: list[StepRun]) -> None:
    progress = run.progress
    progress.next = "joiner"
    has_no_steps = not (checker.steps or checker.errors)
    if has_no_steps and progress.origin != "saved" and (words := without_thinking(draft.text).strip()):
        # A repair has seen only the shapes of the results, so it cannot have answered from them.
        if progress.origin != "repair" or not any(task.status == "ok" for task in run.ledger.tasks.values()):
            progress.answer = words
        else:
            progress.halt = "The planner gave up on repairing its plan."
        return
    errors = ["The plan is empty."] if has_no_steps else [run.redact(str(error)) for error in checker.errors]
    text = "\n".join(step.source for step in checker.steps) if draft.values and not errors else draft.text
    plan = PlanReport(text=text, origin=progress.origin, errors=errors, steps=[_report(run, s) for s in steps])
    plan.reason = progress.reason
    only_asks = all(step.kind == "find_tools" for step in checker.steps) and not errors  # It gets the next best.
    if not (draft.cut or has_no_steps or only_asks) and _same(plan.text) in (
        _same(earlier.text) for earlier in progress.plans
    ):
        progress.halt = f"The planner repeated a plan that {'had failed' if plan.failures else 'was already done'}."
    progress.plans.append(plan)
    if any(task.status == "pending" for task in run.ledger.tasks.values()):
        progress.next, progress.halt, plan.is_paused = "approval", None, True
        return
    _keep_results(run, plan, steps)
    if not (run.session.budget or progress.halt or progress.origin == "saved"):
        _plan_again_if_faulty(run, plan, checker, steps)
    if progress.next == "joiner" and not plan.failures:
        progress.answer = draft.text.strip() if run.agent.dry_run else _own_answer(run, steps)


def _same(text: str) -> str:
    return "".join(text.split())


def _report(run: Run, done: StepRun) -> StepReport:
    step, error = done.step, done.error
    return StepReport(
        name=step.name,
        line=step.line,
        source=step.source,
        kind=step.kind,
        status=done.status,
        error=error and run.redact(error.message),
        repairable=bool(error and error.repairable),
        notes=done.notes,
        needs=sorted(step.needs),
        reads=sorted(step.reads),
        tasks=list(dict.fromkeys(task.id for task in done.tasks)),
        tools={site.tool.plan_name: fingerprint(site.tool) for site in step.sites.values() if site.tool is not LLM},
    )


def _keep_results(run: Run, plan: PlanReport, steps: list[StepRun]) -> None:
    owners = {name: step for earlier in run.progress.plans for step in earlier.steps for name in step.results}
    for report, done in zip(plan.steps, steps, strict=True):
        values = {JOINED: done.value} if _joins_expressions(done.step) else done.names
        if done.status != "ok":  # A later plan must not take an earlier turn's value for this step's.
            for name in set(done.step.binds) - done.step.reads - owners.keys():
                run.results.stored.pop(name, None)
            continue
        for name, value in values.items():
            displaced = run.results.keep(name, value, done.step.source)
            if owner := owners.get(name):
                owner.results.remove(name)
                if displaced and owner.tasks:  # A name used twice must not cost the joiner the first result.
                    owner.results.append(alias := f"{name}_{len(run.results)}")
                    run.results.stored[alias] = displaced
            owners[name] = report
            report.results.append(name)


def _joins_expressions(step: Step) -> bool:
    parts = step.value.elts if step.kind == "join" and isinstance(step.value, ast.Tuple) else []
    return not all(isinstance(part, ast.Name) for part in parts)


def _plan_again_if_faulty(run: Run, plan: PlanReport, checker: Checker, steps: list[StepRun]) -> None:
    progress, may_replan = run.progress, run.agent.strategy == "llmcompiler"
    faults = list(plan.errors)
    if may_replan:  # ReWOO mends a plan only before its work begins.
        faults += [
            f"line {step.line}: {step.error}" for step in plan.steps if step.status == "error" and step.repairable
        ]
    values = {done.step.name: done.value for done in steps if done.status == "ok"}
    asked = [
        to_text(values.get(step.name) or ast.unparse(step.value)) for step in checker.steps if step.kind == "find_tools"
    ]
    if asked and not faults and may_replan:
        if progress.made("replan") < run.settings.max_replans:
            progress.plan_again("replan", f"a tool for: {'; '.join(asked)}. The nearest are now listed.", asked)
    elif faults or asked:
        unknown = [error.name for error in checker.errors if isinstance(error, UnknownToolError)]
        reason = "\n".join(faults[:10]) or "It asked for more tools. The nearest are now listed."
        if progress.made("repair") < run.settings.max_repairs:
            progress.plan_again("repair", reason, asked + unknown)
        else:
            progress.halt = f"The plan was still faulty after {run.settings.max_repairs} repairs (max_repairs)."
    if progress.next == "retriever":
        run.emit("replan", kind=progress.origin, reason=progress.reason)


def _own_answer(run: Run, steps: list[StepRun]) -> str | None:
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
