"""The joiner node: answers from the results, or begins another plan. For ReWOO it is the Solver."""

from langchain_core.messages import AIMessage

from ..plan.errors import clip
from ..plan.values import to_text
from ..prompts.exchanges import marks
from ..prompts.observations import results_as_text
from ..runtime.context import NodeContext
from ..runtime.replying import AnswerStream, Replying
from ..runtime.state import Update
from ..tools.threads import in_thread


async def joiner(node: NodeContext) -> Update:
    run = node.run
    if run.answer is None and _is_worth_asking(node) and await _asks_for_more(node):
        return {"draft": None}
    answer, stream = run.answer, node.invocation.answer_stream or AnswerStream(node.emit)
    run.error = _error(node, answered=bool(answer))
    run.answer = node.redact(_final_words(node, answer))
    if node.settings.learn_examples and not run.error and run.request:
        used = {task.tool for task in node.ledger.tasks.values() if task.status == "ok"}
        await in_thread(node.agent.index._learn, run.request, used & node.catalogue.by_name.keys())
    if not run.error and node.plan_cache:
        await node.plan_cache.keep(run.request, run.plans)
    if not run.is_worded_by_model:
        stream.restart()
    stream.finish(run.answer, node.emit)
    facts = {} if run.is_worded_by_model else {"is_worded_by_program": True}
    message, run.exchanges = AIMessage(run.answer, id=stream.id, response_metadata=marks(run.exchanges, **facts)), []
    return {"messages": [message], "results": node.results.for_next_turn(), "ledger": "", "draft": None}


async def _asks_for_more(node: NodeContext) -> bool:
    """Calls the model. A reply that is a plan is handed to the planner node while it still streams."""
    run, replying = node.run, Replying(node, "joiner")
    node.invocation.answer_stream = replying.stream
    try:
        is_plan = await replying.turns_to_a_plan() or (run.may_replan and (await replying.task).kind == "plan")
    except BaseException:
        replying.task.cancel()
        raise
    if is_plan:
        node.invocation.handed_over = replying
        return True
    run.take_words(await replying.task)
    if run.answer is not None or not (run.doubt or run.missing is not None):
        return False
    if run.may_replan:
        return True
    is_single = node.agent.strategy == "rewoo" or run.origin == "saved"
    limit = "this run makes only one" if is_single else f"max_replans is {node.settings.max_replans}"
    run.halt = run.halt or f"Another plan is needed, but {limit}. Missing: {run.missing or 'more calls'}"
    return False


def _is_worth_asking(node: NodeContext) -> bool:
    run = node.run
    if node.budgets.spent not in (None, "max_tool_calls") or node.agent.dry_run:
        return False
    if run.origin == "saved":  # A model is used only to word the results of a plan that asks for it.
        plan = run.plans[-1]
        return bool(run.request) and not plan.errors and all(step.kind != "answer" for step in plan.steps)
    return not run.halt or (bool(run.plans) and any(task.status == "ok" for task in node.ledger.tasks.values()))


def _error(node: NodeContext, *, answered: bool) -> str | None:
    run, tasks = node.run, node.ledger.tasks.values()
    failures = run.plans[-1].failures if run.plans else []
    if node.budgets.spent:
        return node.budgets.describe(node.budgets.spent)
    if not answered and (run.halt or failures):
        return " ".join(filter(None, [run.halt, *failures[:3]]))
    last = run.plans[-1] if run.plans else None
    unfinished = [step for step in last.steps if step.status != "ok"] if last else []
    calls = [node.ledger.tasks[id] for step in unfinished for id in step.tasks]
    was_rejected = any(task.status == "rejected" for task in calls)
    lost = [task for task in calls if task.status == "error" or (task.status == "skipped" and not was_rejected)]
    # An answer can make up for a read that failed, but not for a write, or for a step of a job that is run unwatched.
    matters = any(task.is_write or run.origin == "saved" for task in lost)
    is_incomplete = last and (last.errors or matters or run.halt)
    if failures and (is_incomplete or not any(task.status in ("ok", "rejected") for task in tasks)):
        return " ".join(filter(None, [run.halt, failures[0]]))
    return None


def _final_words(node: NodeContext, answer: str | None) -> str:
    run = node.run
    if answer:
        parts = [answer, run.error if node.budgets.spent or run.halt else None]
    elif run.error:
        results = results_as_text(run.plans)
        parts = [f"I could not finish this. {run.error}", results and f"Results so far:\n{results}"]
    else:
        parts = [results_as_text(run.plans, node.settings.evidence_tokens) or "Done."]
    # Said here, because a model might leave it out and the user must check.
    unknown = [task for task in node.ledger.tasks.values() if task.unknown_outcome]
    parts += [f"The outcome of {t.tool} with {clip(to_text(t.args), 200)} is unknown: check it." for t in unknown[:10]]
    return "\n\n".join(filter(None, parts))
