"""The retriever node: starts a run, and chooses the tools for each of its plans."""

import asyncio
from itertools import islice
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, ToolMessage

from ..configs import UsageError
from ..models.streaming import Prompt
from ..plan.saved import read_saved
from ..prompts.exchanges import marks
from ..prompts.situation import last_request
from ..retrieval.finder import Need
from ..runtime.context import NodeContext
from ..runtime.invocation import Draft
from ..runtime.run_record import call_messages
from ..runtime.state import RunState, Update
from ..runtime.tool_calls import is_llm
from ..tools.threads import in_thread

MAX_REQUEST_CHARS = 2_000_000


async def retriever(node: NodeContext) -> Update:
    update: Update = {"draft": None}
    messages, saved_plan = node.state["messages"], node.state.get("saved_plan")
    request = last_request(messages)
    if saved_plan is not None or not _continues(node.state.get("progress"), request):
        if saved_plan is not None and request is not (messages or [None])[-1]:
            request = None  # It belongs to an earlier turn.
        text = _request_text(request, may_be_empty=saved_plan is not None)
        unseen = await _calls_of_a_cancelled_run(node)
        node.begin(RunState(request=node.redact(text), request_id=request and request.id))
        update |= {"ledger": ""} | ({"messages": unseen} if unseen else {})
        if saved_plan is None and (unseen or any(isinstance(message, ToolMessage) for message in messages)):
            node.run.informed_from = 0
    run = node.run
    if saved_plan is not None:
        saved = read_saved(saved_plan)
        saved.require_same_tools(node.catalogue.by_plan_name)
        run.origin, update["draft"] = "saved", Draft(text=saved.numbered_plan, values=saved.parameters).model_dump()
    elif not run.plans and node.plan_cache and (cached := await node.plan_cache.find(run.request)):
        run.origin, update["draft"] = "cache", cached[0].model_dump()
        _offer(node, dict.fromkeys(cached[1], "a cached plan uses it"))
    else:
        _offer(node, await _retrieve(node))
    return update


def _continues(stored: dict[str, Any] | None, request: BaseMessage | None) -> bool:
    """A new message starts a new run, even on a thread whose last run never ended."""
    return bool(stored and request and stored["next"] == "retriever" and stored["request_id"] == request.id)


async def _calls_of_a_cancelled_run(node: NodeContext) -> list[BaseMessage]:
    """Only the journal has the calls of a step that never ended. Untold, the model would repeat them."""
    if (node.state.get("progress") or {}).get("next") not in ("planner", "task_fetching_unit"):
        return []
    tasks = node.ledger_with(await node.step.journal.left_unfinished()).tasks.values()
    seen = set(node.run.shown)
    made = [task for task in tasks if task.status in ("ok", "error") and task.id not in seen and not is_llm(task)]
    messages = call_messages(made, {}, "The run before this request was cut short, after these calls.")
    for message in messages[:1]:
        message.response_metadata = marks(is_from_earlier_run=True)
    return messages


def _request_text(request: BaseMessage | None, *, may_be_empty: bool) -> str:
    text = request.text.strip() if request else ""
    if not (text or may_be_empty):
        raise UsageError("The request is empty. Send a user message that says what you want.")
    if len(text) > MAX_REQUEST_CHARS:
        raise UsageError(f"The request is over {MAX_REQUEST_CHARS:,} characters. Give long text to a tool instead.")
    return text


async def _retrieve(node: NodeContext) -> dict[str, str]:
    run, speakers, models, loop = node.run, node.agent.speakers, node.models, asyncio.get_running_loop()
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
        capabilities=run.wanted,
        keep=run.offered if run.origin == "repair" and not run.wanted else used[-4:],
        seen=list(run.tools),
    )
    choices = await in_thread(speakers["planner"].prompter.select_tools, node.agent.index, need, node.settings, ask)
    return {choice.spec.name: choice.why for choice in choices}


def _offer(node: NodeContext, reasons: dict[str, str]) -> None:
    node.run.offered = list(reasons)
    for name, why in reasons.items():
        node.run.tools.setdefault(name, why)
    node.emit("tools", tools=[{"name": name, "why": why} for name, why in reasons.items()])
