"""The planner node: one model call, whose text goes to the fetching unit as it streams."""

from . import prompts, small_model
from .brief import ModelRequest
from .budgets import BudgetSpentError
from .conversation import brief
from .evidence import feedback
from .model_calls import call_model
from .progress import Draft
from .pruning import Pruner
from .run import Run, Update

_LOCAL_FEEDBACK_TOKENS = 500


async def planner(run: Run) -> Update:
    stage = run.stage
    try:
        # After a crash the plan stands as it was written: asked again, a model might write another.
        if recovered := await stage.journal.recover("draft"):
            return {"draft": recovered[-1]}
        draft = await _write(run)
        await stage.journal.record("draft", draft.model_dump())
    except BaseException as error:
        stage.feed.put_nowait(error)
        raise
    stage.feed.put_nowait(draft)
    return {"draft": draft.model_dump()}


async def _write(run: Run) -> Draft:
    draft, number, parts = Draft(id=run.stage.draft_id), len(run.progress.plans), []
    is_local = run.agent.models["planner"].is_local
    tokens = min(run.settings.evidence_tokens, _LOCAL_FEEDBACK_TOKENS) if is_local else run.settings.evidence_tokens

    def prompt(share: float) -> ModelRequest:
        given = brief(run, share, feedback=feedback(run, int(tokens * share)))
        return small_model.planner_call(given) if is_local else prompts.planner_call(given)

    # A repair may rightly use values that only its feedback holds.
    pruner = Pruner(brief(run, 1)) if is_local and not number else None

    def pass_on(text: str) -> None:
        if text:
            parts.append(text)
            run.stage.feed.put_nowait(text)
            run.emit("plan_text", plan=number, text=text)

    def hear(text: str) -> None:
        pass_on(pruner.feed(text) if pruner else text)

    try:
        draft.cut = (await call_model(run, "planner", prompt, lambda: hear, keep_partial=True)).cut
    except BudgetSpentError:
        draft.cut, draft.budget = "a budget was reached", run.session.budget
    pass_on(pruner.close() if pruner else "")
    draft.text, draft.calls = "".join(parts), [call for call in run.session.calls.values() if call.role == "planner"]
    return draft
