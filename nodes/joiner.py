"""The joiner node: answers from the results, or begins another plan. For ReWOO it is the Solver."""

from typing import Any

from langchain_core.messages import AIMessage

from ..plan.errors import clip
from ..plan.storing import load_value
from ..plan.values import to_text
from ..prompts.exchanges import Exchange, marks
from ..prompts.observations import results_as_text
from ..runtime.execution.answer_stream import AnswerStream
from ..runtime.execution.context import NodeContext
from ..runtime.execution.graph_state import Update
from ..runtime.execution.held_calls import for_the_message, held_calls, question
from ..runtime.execution.job_memory import JobMemory
from ..runtime.execution.job_rows import can_retry
from ..runtime.execution.outside_text import for_later_turns, note_what_was_shown
from ..runtime.execution.replying import Replying
from ..runtime.execution.status import why_it_failed
from ..runtime.storage.draft import new_id
from ..runtime.storage.outside_state import HeldCall
from ..tools.core.threads import in_thread


async def joiner(node: NodeContext) -> Update:
    run = node.run
    if run.ending.ends_with_result:
        _end_with_the_last_result(node)
        return await finish(node)
    if run.ending.answer is None and node.is_worth_joining and await _asks_for_more(node):
        return {"draft": None}
    message = answer_message(node)
    stream = node.invocation.answer_stream or AnswerStream(node.emit, node.agent.name)
    if not run.ending.is_worded_by_model:
        stream.restart()
    stream.finish(run.ending.answer or "", node.emit)
    message.id = stream.id
    return await finish(node) | {"messages": [message]}


def answer_message(node: NodeContext) -> AIMessage:
    """Settles the run's answer and its error."""
    run = node.run
    answer = to_text(_last_result(node)) if run.ending.ends_with_result else run.ending.answer
    if answer is None and (run.planning.why_unclear or run.planning.missing is not None) and run.plans:
        is_single = node.agent.strategy == "rewoo" or run.planning.origin == "saved"
        limit = "this run makes only one" if is_single else f"max_replans is {node.settings.max_replans}"
        run.ending.halt = (
            run.ending.halt or f"Another plan is needed, but {limit}. Missing: {run.planning.missing or 'more calls'}"
        )
    run.ending.error = why_it_failed(node, answered=bool(answer))
    held = [] if node.response_format else held_calls(node)  # A format has no place for a question.
    run.ending.answer = node.redact(_final_words(node, answer, held))
    facts = for_later_turns(node) | ({"held": for_the_message(node, held)} if held else {})
    if not (run.ending.is_worded_by_model and (reply := node.invocation.last_reply)):
        facts |= {} if run.ending.is_worded_by_model else {"is_worded_by_program": True}
        metadata = marks(run.conversation.exchanges, **facts)
        return node.signed(AIMessage(run.ending.answer, id=f"answer-{new_id()}", response_metadata=metadata))
    # The provider's own message, unless that has reasoning or a secret in its text.
    content = reply.content if reply.text.strip() == run.ending.answer else run.ending.answer
    is_told = any(exchange != Exchange() for exchange in run.conversation.exchanges)
    metadata = reply.response_metadata | (marks(run.conversation.exchanges, **facts) if is_told or facts else {})
    return node.signed(reply.model_copy(update={"content": content, "response_metadata": metadata}))


async def finish(node: NodeContext) -> Update:
    """Learns from a run that went well, and clears what only this run needed, unless it can be retried."""
    run = node.run
    if node.settings.learn_examples and not run.ending.error and run.request:
        used = {task.tool for task in node.ledger.tasks.values() if task.status == "ok"}
        await in_thread(node.agent.index._learn, run.request, used & node.catalogue.by_name.keys())
    if not run.ending.error and node.plan_cache and not run.ending.ends_with_result:
        await node.plan_cache.keep(run.request, run.plans)
    note_what_was_shown(node)
    run.conversation.exchanges = []
    await JobMemory(node).settle()
    run.job.can_retry = can_retry(node)
    ledger = await node.stored_ledger() if run.job.can_retry else ""
    return {"results": node.results.for_next_turn(), "ledger": ledger, "draft": None}


def _end_with_the_last_result(node: NodeContext) -> None:
    """The messages already end as they should, with the result of a tool that sets `return_direct`."""
    run = node.run
    run.ending.answer = node.redact(str(node.state["messages"][-1].text))
    run.ending.error = why_it_failed(node, answered=True)
    node.emit("answer", id=f"answer-{new_id()}", text=run.ending.answer)


def _last_result(node: NodeContext) -> Any:
    return next(load_value(task.value) for task in reversed(node.ledger.tasks.values()) if node.ends_the_run(task))


async def _asks_for_more(node: NodeContext) -> bool:
    """Calls the model. A reply that is a plan is handed to the planner node while it still streams."""
    run = node.run
    replying = Replying(node, "joiner")
    try:
        is_plan = await replying.turns_to_a_plan() or (run.planning.may_replan and (await replying.task).kind == "plan")
    except BaseException:
        replying.task.cancel()
        raise
    if is_plan:
        node.invocation.handed_over = replying
        return True
    run.take_words(await replying.task)
    return run.wants_another_plan


def _final_words(node: NodeContext, answer: str | None, held: list[HeldCall]) -> str:
    run = node.run
    if answer:
        parts = [answer, run.ending.error if node.budgets.spent or run.ending.halt else None]
    elif run.ending.error:
        results = results_as_text(run.plans)
        parts = [f"I could not finish this. {run.ending.error}", results and f"Results so far:\n{results}"]
    else:
        parts = [results_as_text(run.plans, node.settings.evidence_tokens) or "Done."]
    # Said here, because a model might leave it out and the user must check.
    unknown = [task for task in node.ledger.tasks.values() if task.unknown_outcome]
    parts += [f"The outcome of {t.tool} with {clip(to_text(t.args), 200)} is unknown: check it." for t in unknown[:10]]
    parts += [question(held)] if held else []
    return "\n\n".join(filter(None, parts))
