"""The retriever node: starts a run, and chooses the tools for each of its plans."""

import asyncio
from collections.abc import Sequence
from itertools import islice, takewhile
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage
from langgraph.types import Overwrite

from ..configs import UsageError
from ..models.streaming import Prompt
from ..plan.saved import read_saved
from ..prompts.attachments import content_attachments
from ..prompts.situation import last_request
from ..retrieval.finder import Choice, Need
from ..runtime.execution.call_log import calls_of_an_earlier_run, last_reply, without_calls
from ..runtime.execution.context import NodeContext
from ..runtime.execution.graph_state import Update
from ..runtime.execution.held_calls import asked_before, plan_after_a_yes
from ..runtime.execution.outside_text import note_messages, state_at_the_start
from ..runtime.execution.retrying import begin_retry, job_input
from ..runtime.storage.draft import Draft
from ..runtime.storage.job_state import JobState
from ..runtime.storage.run_state import RunState
from ..tools.core.threads import in_thread

MAX_REQUEST_CHARS = 2_000_000


async def retriever(node: NodeContext) -> Update:
    await node.catch_up_on_tools()
    if (asked := job_input(node)).retry:
        draft = begin_retry(node, asked)
        return {"draft": draft.model_dump(), "ledger": await node.stored_ledger(), "results": node.results.stored}
    saved_plan = node.state.get("saved_plan")
    if saved_plan is None:
        _refuse_open_calls(node.state["messages"])
    update: Update = {"draft": None}
    if saved_plan is not None or not _continues(node.state.get("progress"), last_request(node.state["messages"])):
        update |= await _close_the_last_run(node)
        draft = begin(node, saved_plan)
        note_messages(node, update.get("messages", ()))
        if draft:
            return update | {"draft": draft.model_dump()}
    run = node.run
    if run.request and not run.plans and node.plan_cache and (cached := await node.plan_cache.find(run.request)):
        draft, tools = cached
        run.planning.origin = "cache"
        _offer(node, dict.fromkeys(tools, "a cached plan uses it"))
        return update | {"draft": draft.model_dump()}
    await offer_tools(node)
    return update


def begin(node: NodeContext, saved_plan: str | None, *, may_be_empty: bool = False) -> Draft | None:
    """Starts a run, and returns its plan if no model has to write that."""
    messages = node.state["messages"]
    request = last_request(messages)
    if saved_plan is not None and request is not (messages or [None])[-1]:
        request = None  # It belongs to an earlier turn.
    text = _request_text(request, may_be_empty=may_be_empty or saved_plan is not None)
    outside = state_at_the_start(node)
    outside.asked = asked_before(messages, request)
    node.begin(run := RunState(request=node.redact(text), request_id=request and request.id, outside=outside))
    asked = job_input(node)
    run.job = JobState(name=asked.name, limit=asked.limit)
    run.first_checkpoint = "" if node.step.journal.is_deferred else node.step.journal.checkpoint_id
    note_messages(node, messages)
    if saved_plan is not None:
        saved = read_saved(saved_plan)
        saved.require_same_tools(node.catalogue.by_plan_name)
        run.planning.origin = "saved"
        return Draft(text=saved.numbered_plan, values=saved.parameters)
    if draft := plan_after_a_yes(node):
        run.planning.origin = "approved"
    return draft


async def offer_tools(node: NodeContext) -> None:
    choices = [choice for choice in await _retrieve(node) if choice.spec.name not in node.withdrawn_tools]
    node.run.retrieval.named = [choice.spec.name for choice in choices if choice.is_name_only]
    _offer(node, {choice.spec.name: choice.why for choice in choices if not choice.is_name_only})


def _refuse_open_calls(messages: Sequence[BaseMessage]) -> None:
    """Planning from here would lose the decision that is being sent, or repeat calls that had finished."""
    message, made = last_reply(messages)
    since = takewhile(lambda later: later is not message, reversed(messages))
    if any(not result for _, result in made) and not any(isinstance(later, HumanMessage) for later in since):
        raise UsageError(
            "This thread waits at tool calls in LangChain's graph. Resume it with the middleware that it had, or "
            "with LangChain's create_agent and PlanningMiddleware. Or send a new message."
        )


def _continues(stored: dict[str, Any] | None, request: BaseMessage | None) -> bool:
    """A new message starts a new run, even on a thread whose last run never ended."""
    return bool(stored and request and stored["next"] == "retriever" and stored["request_id"] == request.id)


async def _close_the_last_run(node: NodeContext) -> Update:
    update: Update = {"ledger": ""}
    if messages := await _closing_messages(node):
        update["messages"] = messages
    if node.state.get("questions"):
        update |= {"questions": [], "answers": Overwrite([])}
    return update


async def _closing_messages(node: NodeContext) -> list[BaseMessage]:
    """Take back calls that a paused run announced. Tell of those that a cancelled step made, lest they be repeated."""
    if (step := (node.state.get("progress") or {}).get("next")) in (None, "__end__"):
        return []
    message, made = last_reply(node.state["messages"])
    unanswered = {call["id"] for call, result in made if not result}
    closing = [without_calls(message, unanswered)] if message and unanswered else []
    if step not in ("planner", "task_fetching_unit", "joiner"):
        return closing
    tasks = node.ledger_with(await node.step.journal.left_unfinished()).tasks.values()
    seen = set(node.run.conversation.shown) - unanswered
    unseen = [task for task in tasks if task.status in ("ok", "error") and task.id not in seen and not task.is_llm]
    return closing + calls_of_an_earlier_run(unseen)


def _request_text(request: BaseMessage | None, *, may_be_empty: bool) -> str:
    text = request.text.strip() if request else ""
    if not (text or may_be_empty or content_attachments(request)):
        raise UsageError("The request is empty. Send a user message that says what you want.")
    if len(text) > MAX_REQUEST_CHARS:
        raise UsageError(f"The request is over {MAX_REQUEST_CHARS:,} characters. Give long text to a tool instead.")
    return text


async def _retrieve(node: NodeContext) -> list[Choice]:
    run = node.run
    speakers = node.speakers
    models = node.models
    loop = asyncio.get_running_loop()
    # Re-Invoke extracts intents at temperature 0. Reasoning models, which refuse one, have none set.
    coldest = {"temperature": 0} if speakers["intents"].model.takes_temperature else {}

    def ask(messages: list[BaseMessage]) -> str:
        call = models.call("intents", lambda *_: Prompt(messages, coldest))
        return asyncio.run_coroutine_threadsafe(call, loop).result().text

    asked = (message for message in reversed(node.state["messages"]) if isinstance(message, HumanMessage))
    earlier = [node.redact(str(message.text)) for message in islice(asked, 1, 3)][::-1]
    # A follow-up or a further plan most likely needs the tools that were just used.
    tasks = (node.state.get("run") or {}).get("tasks", []) if earlier or run.plans else []
    used = [name for name in dict.fromkeys(task["tool"] for task in tasks) if name in node.catalogue.by_name]
    need = Need(
        request=run.request,
        history=earlier,
        capabilities=run.retrieval.wanted,
        keep=run.retrieval.offered if run.planning.origin == "repair" and not run.retrieval.wanted else used[-4:],
        seen=list(run.retrieval.tools),
    )
    select = speakers["planner"].prompter.select_tools
    return await in_thread(select, node.agent.index, need, node.settings, ask if node.agent.has_llm else None)


def _offer(node: NodeContext, reasons: dict[str, str]) -> None:
    node.run.retrieval.offered = list(reasons)
    for name, why in reasons.items():
        node.run.retrieval.tools.setdefault(name, why)
    node.emit("tools", tools=[{"name": name, "why": why} for name, why in reasons.items()])
