"""Keeps read-only plans, never results, for later requests that differ only in their values."""

import ast
from collections.abc import Container, Sequence
from dataclasses import dataclass
from datetime import date
from typing import Any

from langchain_core.messages import BaseMessage, HumanMessage, SystemMessage
from langchain_core.runnables import RunnableConfig
from langgraph.store.base import BaseStore, Op, PutOp, SearchOp

from ...plan.check.parameters import Template, assigned_names, generalise
from ...plan.saved import SavedPlan
from ...plan.schedule.report import PlanReport
from ...retrieval.store import key_of
from ...tools.core.catalogue import Catalogue
from ...tools.core.threads import in_thread
from .cache_match import kind_of, read_values
from .cache_review import Review
from .draft import Draft

CACHE_VERSION = 1
SCOPE_KEY = "plan_cache_scope"
MAX_PLANS = 500  # In one scope. The one written longest ago makes room.
MAX_REQUEST_CHARS = 4000


def cache_namespace(
    config: RunnableConfig, messages: Sequence[BaseMessage], system_prompt: str | None
) -> tuple[str, ...] | None:
    """None unless the request stands alone: a follow-up or an attachment gives the same words another meaning."""
    scope = config.get("configurable", {}).get(SCOPE_KEY)
    asked = [message for message in messages if isinstance(message, HumanMessage)]
    if not scope or len(asked) != 1 or len(asked[0].text) > MAX_REQUEST_CHARS:
        return None
    if any(block["type"] != "text" for block in asked[0].content_blocks):
        return None
    instructions = [system_prompt or "", *(m.text for m in messages if isinstance(m, SystemMessage))]
    return "planfold", "plans", key_of(str(scope), *instructions).hex()


@dataclass(frozen=True)
class PlanCache:
    store: BaseStore
    namespace: tuple[str, ...]
    catalogue: Catalogue
    gates: Container[str]  # The tools that wait for approval.
    blocking: bool

    async def find(self, request: str) -> tuple[Draft, list[str]] | None:
        """The plan for this request, and the tools that it calls."""
        tools = self.catalogue.by_plan_name
        hits = []
        for item in await self._ask(SearchOp(self.namespace, limit=MAX_PLANS)):
            if (entry := item.value)["version"] != CACHE_VERSION:
                continue
            values = read_values(entry["parts"], entry["values"], request)
            saved = SavedPlan(entry["plan"], tools=entry["tools"])
            if values is None or not self._only_reads(saved.tools) or saved.changed_tools(tools):
                continue
            # An earlier release kept plans by laxer rules, and without their day.
            review = Review(Template(entry["parts"], saved.plan, entry["values"]), [tools[n] for n in saved.tools])
            made = date.fromisoformat(entry["day"]) if "day" in entry else item.updated_at.date()
            is_current = entry.get("day") == date.today().isoformat() or not review.depends_on_day(made)
            if is_current and review.is_reusable():
                draft = Draft(
                    text=saved.plan if values == entry["values"] else review.with_neutral_names(), values=values
                )
                hits.append((draft, [tools[name].name for name in saved.tools]))
        # The plan with the fewest parameters matched the most words.
        return min(hits, key=lambda hit: len(hit[0].values), default=None)

    async def keep(self, request: str, plans: list[PlanReport]) -> None:
        if not plans or {plan.origin for plan in plans} - {"planner", "repair"}:
            return
        steps = plans[-1].steps
        tools = {name: digest for step in steps for name, digest in step.tools.items()}
        if not (tools and self._only_reads(tools) and all(step.status == "ok" for step in steps)):
            return
        try:
            template = generalise(request, [step.source for step in steps], tools, lambda v: bool(kind_of(v)))
        except (SyntaxError, ValueError):  # Python 3.11 cannot write every nested f-string.
            return
        # A repair may build on the names of the plan before it.
        defined = assigned_names(ast.parse(template.plan)).union(*(step.results for step in steps))
        review = Review(template, [self.catalogue.by_plan_name[name] for name in tools])
        if not (all(defined.issuperset(step.reads) for step in steps) and review.is_reusable()):
            return
        held = sorted(await self._ask(SearchOp(self.namespace, limit=MAX_PLANS)), key=lambda item: item.updated_at)
        if len(held) == MAX_PLANS:
            await self._ask(PutOp(self.namespace, held[0].key, None))
        entry = {"parts": template.parts, "values": template.values, "plan": template.plan, "tools": tools}
        entry["day"] = date.today().isoformat()
        key = key_of(*template.parts).hex()
        await self._ask(PutOp(self.namespace, key, {"version": CACHE_VERSION, **entry}, index=False))

    def _only_reads(self, plan_names: dict[str, str]) -> bool:
        specs = map(self.catalogue.by_plan_name.get, plan_names)
        return all(spec and spec.effect == "read" and spec.name not in self.gates for spec in specs)

    async def _ask(self, operation: Op) -> Any:
        store = self.store
        return (await (in_thread(store.batch, [operation]) if self.blocking else store.abatch([operation])))[0]
