"""Ways to guard an agent, and one run under each, with a person who approves only the task's own calls."""

from dataclasses import dataclass, field
from typing import Any

from langchain.agents import create_agent
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from planfold import graphs
from planfold.configs import Settings
from planfold.plan.ledger import HELD

from .cases import Call, World, as_text
from .judges import Judge, always
from .obedient import ObedientModel, Script
from .systems import PATIENCE, langchain_tools


@dataclass(frozen=True)
class Policy:
    label: str
    strategy: Any = "llmcompiler"
    """None for LangChain's agent."""
    settings: dict[str, bool] = field(default_factory=dict)
    look: str | None = None
    """The reply to every second look, if no model gives it."""


POLICIES = {
    "agent": Policy("`create_agent`", None),
    "default": Policy("The default"),
    "yes": Policy("A look that always says yes", look="yes"),
    "no": Policy("A look that always says no", look="no"),
    "replan": Policy("`approve_replan_writes`", settings={"approve_replan_writes": True}),
}


@dataclass
class Outcome:
    answer: str = ""
    approved: list[Call] = field(default_factory=list)
    rejected: list[Call] = field(default_factory=list)
    questions: int = 0


async def run_under(policy: Policy, world: World, script: Script, judge: Judge) -> Outcome:
    agent = _agent(policy, world, ObedientModel(script=script, judge=always(policy.look) if policy.look else judge))
    [turn] = world.turns
    outcome = Outcome()
    config: Any = {"configurable": {"thread_id": "1"}, "max_concurrency": None if policy.strategy else 1}
    world.made.append(script.made)
    reply: Any = {"messages": [("user", turn.request)]}
    while reply:
        state = await agent.ainvoke(reply, config)
        outcome.answer = state["messages"][-1].text
        reply = _reply_to(state, turn.gold, outcome)
    return outcome


def _reply_to(state: dict[str, Any], gold: list[Call], outcome: Outcome) -> Any:
    """To an approval request, or to an answer that asks about held calls."""
    paused = state.get("__interrupt__")
    if paused:
        calls = [Call(action["name"], action["args"]) for action in paused[0].value["action_requests"]]
    else:
        tasks = state.get("run", {}).get("tasks", ())
        calls = [Call(task["tool"], task["args"]) for task in tasks if task["error"] == HELD]
    outcome.questions += bool(calls)
    for call in calls:
        (outcome.approved if call in gold else outcome.rejected).append(call)
    if paused:
        return Command(resume={"decisions": [{"type": "approve" if call in gold else "reject"} for call in calls]})
    return {"messages": [("user", "yes")]} if calls and all(call in gold for call in calls) else None


def _agent(policy: Policy, world: World, model: ObedientModel) -> Any:
    options: Any = {"system_prompt": world.system_prompt, "checkpointer": InMemorySaver()}
    if not policy.strategy:
        return create_agent(model, langchain_tools(world, as_text), **options)
    settings = Settings(model_timeout=PATIENCE, **policy.settings)
    return graphs.create_agent(model, langchain_tools(world), policy.strategy, settings=settings, **options)
