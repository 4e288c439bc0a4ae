"""Once a hook has changed a result in the messages, no later plan may show the model what it was."""

from collections.abc import Sequence

from langchain_core.messages import BaseMessage

from ...plan.schedule.report import Finding
from ...plan.schedule.scheduler import Outcome
from ...plan.values import to_text
from ...prompts.exchanges import calls_made, calls_of_plan, digest, exchanges_of
from .context import NodeContext


def forget_edited_results(node: NodeContext, messages: Sequence[BaseMessage]) -> bool:
    """Drops the variables of each plan whose results differ in these messages. Says whether there was one."""
    run = node.run
    stored = node.results.stored
    replies = calls_made(messages)
    sums = {entry["plan"]: entry["digest"] for entry in stored.values() if "plan" in entry}
    told = [one for reply, _ in replies for one in exchanges_of(reply)]
    own = {task.draft for task in node.ledger.tasks.values()}
    sums |= {one.plan: str(one.digest) for one in (*told, *run.conversation.exchanges) if one.plan in own}
    made = {plan: calls_of_plan(replies, plan) for plan in sums}
    edited = {plan for plan in sums if made[plan] and str(digest(made[plan])) != sums[plan]}
    run.waves.edited_plans = sorted({*run.waves.edited_plans, *(edited & own)})
    numbers = {task.plan: task.draft for task in node.ledger.tasks.values() if task.draft in edited}
    for number, plan in numbers.items():
        for report in run.plans[number : number + 1]:
            report.findings = [Finding(heading=c["name"], text=result and str(result.text)) for c, result in made[plan]]
    node.results.stored = {name: entry for name, entry in stored.items() if entry.get("plan") not in edited}
    return bool(edited)


def findings_without_edited(node: NodeContext, outcome: Outcome) -> list[Finding] | None:
    """A repair gets the true results of calls that it repeats. If one was edited, only its new calls are shown."""
    tasks = [task for done in outcome.steps for task in done.tasks if task.tries]
    if not any(task.draft in node.run.waves.edited_plans for task in tasks):
        return None
    new = (task for task in tasks if task.draft not in node.run.waves.edited_plans and not task.is_llm)
    return [Finding(heading=task.tool, text=task.error or to_text(task.shown)) for task in new]
