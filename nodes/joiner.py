"""The joiner node: answers from the results, or begins another plan. For ReWOO it is the Solver."""

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from ..plan.errors import clip
from ..plan.values import to_text
from ..prompts.exchanges import marks
from ..prompts.observations import results_as_text
from ..runtime.context import NodeContext
from ..runtime.invocation import new_id
from ..runtime.replying import AnswerStream, Replying
from ..runtime.review import abandon_plan, for_review, withdrawn_calls
from ..runtime.state import Update
from ..tools.threads import in_thread


async def joiner(node: NodeContext) -> Update:
    run, hooks, messages = node.run, node.hooks, list[BaseMessage]()
    if run.next == "hooks" or node.app_state.get("jump_to") == "end" or run.ends_with_result:
        messages = _take_last_words(node)
    elif run.answer is None and not hooks.asks_in_planner and node.is_worth_joining and await _asks_for_more(node):
        return {"draft": None}
    else:
        messages = await _word_the_answer(node)
        if node.awaits_hooks or node.is_sent_back:
            return {"messages": messages}
    if node.settings.learn_examples and not run.error and run.request:
        used = {task.tool for task in node.ledger.tasks.values() if task.status == "ok"}
        await in_thread(node.agent.index._learn, run.request, used & node.catalogue.by_name.keys())
    if not run.error and node.plan_cache and not run.ends_with_result:
        await node.plan_cache.keep(run.request, run.plans)
    run.exchanges = []
    return {"results": node.results.for_next_turn(), "ledger": "", "draft": None} | (
        {"messages": messages} if messages else {}
    )


async def _word_the_answer(node: NodeContext) -> list[BaseMessage]:
    run = node.run
    answer, stream = run.answer, node.invocation.answer_stream or AnswerStream(node.emit, node.agent.name)
    if answer is None and (run.doubt or run.missing is not None) and run.plans:
        is_single = node.agent.strategy == "rewoo" or run.origin == "saved"
        limit = "this run makes only one" if is_single else f"max_replans is {node.settings.max_replans}"
        run.halt = run.halt or f"Another plan is needed, but {limit}. Missing: {run.missing or 'more calls'}"
    run.error = _error(node, answered=bool(answer))
    run.answer = node.redact(_final_words(node, answer))
    facts = {} if run.is_worded_by_model else {"is_worded_by_program": True}
    structured = node.response_format.fit(node.redact(answer)) if answer and node.response_format else None
    if node.is_reviewed:
        run.is_final = True
        return await for_review(node, AIMessage(run.answer, id=f"answer-{new_id()}"), [], structured, **facts)
    node.keep_structured(structured)
    if not run.is_worded_by_model:
        stream.restart()
    stream.finish(run.answer, node.emit)
    return [node.signed(AIMessage(run.answer, id=stream.id, response_metadata=marks(run.exchanges, **facts)))]


def _take_last_words(node: NodeContext) -> list[BaseMessage]:
    """The messages already end as they should: with a reply that hooks have seen, or with a tool's result."""
    run, last = node.run, next(reversed(node.state["messages"]), None)
    abandon_plan(node)
    if run.is_final and node.response_format and last and last.text != run.answer:  # A hook has changed it.
        node.keep_structured(node.response_format.fit(str(last.text)))
    run.answer = node.redact(str(last.text)) if isinstance(last, AIMessage | ToolMessage) else ""
    if not run.is_final:
        run.error = _error(node, answered=True)
    said, stream = run.answer, node.invocation.answer_stream
    if isinstance(last, AIMessage) and said and not run.is_final:
        run.answer = node.redact(_final_words(node, said))
    if run.answer and not (stream and stream.id == (last and last.id) and stream.has_sent(run.answer)):
        node.emit("answer", id=f"answer-{new_id()}", text=run.answer)
    reworded = [last.model_copy(update={"content": run.answer})] if last and run.answer != said else []
    return reworded + withdrawn_calls(node)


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
    return run.answer is None and bool(run.doubt or run.missing is not None) and run.may_replan


def _error(node: NodeContext, *, answered: bool) -> str | None:
    run, tasks = node.run, node.ledger.tasks.values()
    failures = run.plans[-1].failures if run.plans else []
    if node.budgets.spent:
        return node.budgets.describe(node.budgets.spent)
    if run.ends_with_result and not any(task.status == "error" and task.is_write for task in tasks):
        return None  # The calls after that result were not meant to be made.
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
