"""The planner node: one model call, whose text goes to the fetching unit as it streams."""

from ..models.streaming import Prompt
from ..prompts.instructions import Prompter
from ..prompts.observations import feedback
from ..runtime.budgets import BudgetSpentError
from ..runtime.context import NodeContext
from ..runtime.invocation import Draft
from ..runtime.state import Update


async def planner(node: NodeContext) -> Update:
    step = node.step
    try:
        # After a crash the plan stands as it was written: asked again, a model might write another.
        if recovered := await step.journal.recover("draft"):
            return {"draft": recovered[-1]}
        draft = await _write(node)
        await step.journal.record("draft", draft.model_dump())
    except BaseException as error:
        step.feed.put_nowait(error)
        raise
    step.feed.put_nowait(draft)
    return {"draft": draft.model_dump()}


async def _write(node: NodeContext) -> Draft:
    run, draft, parts = node.run, Draft(id=node.step.draft_id), []
    editor = node.agent.speakers["planner"].prompter.plan_editor(node.situation, is_first=not run.plans)

    def prompt(prompter: Prompter, share: float) -> Prompt:
        told = feedback(run.plans, run.origin, run.reason, run.request, int(prompter.result_tokens * share))
        return prompter.planner(node.situation(share), told)

    def pass_on(text: str) -> None:
        if text:
            parts.append(text)
            node.step.feed.put_nowait(text)
            node.emit("plan_text", plan=len(run.plans), text=text)

    try:
        reply = await node.models.call("planner", prompt, lambda: lambda t: pass_on(editor.feed(t)), keep_partial=True)
        draft.cut = reply.cut
    except BudgetSpentError:
        draft.cut = "a budget was reached"
    pass_on(editor.close())
    draft.text = "".join(parts)
    return draft
