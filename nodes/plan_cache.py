"""Keeps read-only plans, never results, for later requests that differ only in their values."""

from typing import Any

from langchain_core.messages import HumanMessage, SystemMessage
from langgraph.store.base import BaseStore, Op, PutOp, SearchOp

from ..plan.parameters import generalise
from ..plan.saved import SavedPlan
from ..retrieval.store import key_of
from ..tools.threads import in_thread
from .cache_match import is_reusable, kind_of, read_values
from .progress import Draft
from .run import Run

CACHE_VERSION = 1
SCOPE_KEY = "plan_cache_scope"
MAX_PLANS = 500  # In one scope. The one written longest ago makes room.
MAX_REQUEST_CHARS = 4000


async def cached_plan(run: Run) -> tuple[Draft, list[str]] | None:
    """The plan for this request, and the tools that it calls."""
    if not (namespace := _namespace(run)):
        return None
    tools, hits = run.agent.index.catalogue.by_plan_name, []
    for entry in (item.value for item in await _ask(run, SearchOp(namespace, limit=MAX_PLANS))):
        if entry["version"] != CACHE_VERSION:
            continue
        values = read_values(entry["parts"], entry["values"], run.progress.request)
        saved = SavedPlan(entry["plan"], tools=entry["tools"])
        if values is not None and _only_reads(run, saved.tools) and not saved.changed_tools(tools):
            hits.append((Draft(text=saved.plan, values=values), [tools[name].name for name in saved.tools]))
    # The plan with the fewest parameters matched the most words.
    return min(hits, key=lambda hit: len(hit[0].values), default=None)


async def keep_plan(run: Run) -> None:
    plans = run.progress.plans
    if not (namespace := _namespace(run)) or not plans or {plan.origin for plan in plans} - {"planner", "repair"}:
        return
    steps = plans[-1].steps
    tools = {name: digest for step in steps for name, digest in step.tools.items()}
    # A repair may build on the names of the plan before it.
    is_whole = {name for step in steps for name in step.reads} <= {name for step in steps for name in step.results}
    if not (tools and is_whole and _only_reads(run, tools) and all(step.status == "ok" for step in steps)):
        return
    try:
        template = generalise(run.progress.request, [step.source for step in steps], tools, lambda v: bool(kind_of(v)))
    except (SyntaxError, ValueError):  # Python 3.11 cannot write every nested f-string.
        return
    if not is_reusable(template):
        return
    held = sorted(await _ask(run, SearchOp(namespace, limit=MAX_PLANS)), key=lambda item: item.updated_at)
    if len(held) == MAX_PLANS:
        await _ask(run, PutOp(namespace, held[0].key, None))
    entry = {"parts": template.parts, "values": template.values, "plan": template.plan, "tools": tools}
    await _ask(run, PutOp(namespace, key_of(*template.parts).hex(), {"version": CACHE_VERSION, **entry}, index=False))


def _namespace(run: Run) -> tuple[str, ...] | None:
    """None unless the request stands alone: a follow-up or an attachment gives the same words another meaning."""
    scope = run.config.get("configurable", {}).get(SCOPE_KEY)
    if not run.settings.plan_cache or not scope or run.agent.dry_run or len(run.progress.request) > MAX_REQUEST_CHARS:
        return None
    messages = run.state["messages"]
    asked = [message for message in messages if isinstance(message, HumanMessage)]
    if len(asked) != 1 or any(block["type"] != "text" for block in asked[0].content_blocks):
        return None
    instructions = [run.agent.instructions or "", *(m.text for m in messages if isinstance(m, SystemMessage))]
    return "planfold", "plans", key_of(str(scope), *instructions).hex()


def _only_reads(run: Run, plan_names: dict[str, str]) -> bool:
    specs = map(run.agent.index.catalogue.by_plan_name.get, plan_names)
    return all(spec and spec.effect == "read" and spec.name not in run.agent.gates for spec in specs)


async def _ask(run: Run, operation: Op) -> Any:
    store: BaseStore = run.runtime.store or run.agent.own_store
    return (await (in_thread(store.batch, [operation]) if run.blocking else store.abatch([operation])))[0]
