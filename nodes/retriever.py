"""The retriever node: starts a run, and chooses the tools for each of its plans."""

import asyncio

from langchain_core.messages import BaseMessage, HumanMessage

from ..configs import UsageError
from ..plan.ledger import Ledger
from ..plan.saved import read_saved
from ..retrieval.finder import Need
from ..retrieval.selection import select
from ..tools.threads import in_thread
from .brief import ModelRequest
from .conversation import history, last_request
from .model_calls import call_model
from .plan_cache import cached_plan
from .progress import Draft, Progress
from .record import record
from .run import Run, Update

MAX_REQUEST_CHARS = 2_000_000


async def retriever(run: Run) -> Update:
    update: Update = {"draft": None}
    request, saved_plan = last_request(run.state["messages"]), run.state.get("saved_plan")
    if saved_plan is not None or not _continues(run, request):
        if saved_plan is not None and request is not (run.state["messages"] or [None])[-1]:
            request = None  # It belongs to an earlier turn.
        run.progress, run.ledger = _begin(run, request, saved_plan), Ledger()
        update["ledger"] = ""
    if saved_plan is not None:
        run.progress.next, run.progress.origin = "task_fetching_unit", "saved"
        update["draft"] = _saved_draft(run, saved_plan).model_dump()
    elif not run.progress.plans and (cached := await cached_plan(run)):
        run.progress.next, run.progress.origin = "task_fetching_unit", "cache"
        update["draft"] = cached[0].model_dump()
        _offer(run, dict.fromkeys(cached[1], "a cached plan uses it"))
    else:
        run.progress.next = "planner"
        await _retrieve(run)
    return update | run.saved() | {"run": record(run)}


def _continues(run: Run, request: BaseMessage | None) -> bool:
    """A new message starts a new run, even on a thread whose last run never ended."""
    stored = run.state.get("progress")
    return bool(stored and request and stored["next"] == "retriever" and stored["request_id"] == request.id)


def _begin(run: Run, request: BaseMessage | None, saved_plan: str | None) -> Progress:
    text = request.text.strip() if request else ""
    if not text and saved_plan is None:
        raise UsageError("The request is empty. Send a user message that says what you want.")
    if len(text) > MAX_REQUEST_CHARS:
        raise UsageError(f"The request is over {MAX_REQUEST_CHARS:,} characters. Give long text to a tool instead.")
    return Progress(request=run.redact(text), request_id=request and request.id)


def _saved_draft(run: Run, text: str) -> Draft:
    saved = read_saved(text)
    saved.require_same_tools(run.agent.index.catalogue.by_plan_name)
    return Draft(text=saved.numbered_plan, values=saved.parameters)


async def _retrieve(run: Run) -> None:
    progress, loop = run.progress, asyncio.get_running_loop()

    def ask(messages: list[BaseMessage]) -> str:
        call = call_model(run, "intents", lambda share: ModelRequest(messages, _coldest(run)))
        return asyncio.run_coroutine_threadsafe(call, loop).result().text

    earlier = history(run.state["messages"], run.settings.history_tokens)
    # A follow-up or a further plan most likely needs the tools that were just used.
    tasks = (run.state.get("run") or {}).get("tasks", []) if earlier or progress.plans else []
    used = [name for name in dict.fromkeys(task["tool"] for task in tasks) if name in run.agent.index.catalogue.by_name]
    need = Need(
        request=progress.request,
        history=[message.text for message in earlier if isinstance(message, HumanMessage)],
        capabilities=progress.wanted,
        keep=progress.offered if progress.origin == "repair" and not progress.wanted else used[-4:],
        seen=list(progress.tools),
        brief=run.agent.models["planner"].is_local,
    )
    choices = await in_thread(select, run.agent.index, need, run.settings, ask)
    _offer(run, {choice.spec.name: choice.why for choice in choices})


def _offer(run: Run, reasons: dict[str, str]) -> None:
    run.progress.offered = list(reasons)
    for name, why in reasons.items():
        run.progress.tools.setdefault(name, why)
    run.emit("tools", tools=[{"name": name, "why": why} for name, why in reasons.items()])


def _coldest(run: Run) -> dict[str, float]:
    """Re-Invoke extracts intents at temperature 0. Reasoning models, which refuse one, have none set."""
    return {"temperature": 0} if getattr(run.agent.models["intents"].chat, "temperature", None) is not None else {}
