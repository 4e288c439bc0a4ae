"""Tools that a plan has shown to be needed: those that it called unread, and those that an error asks for."""

from ...configs.secrets import Redactor
from ...plan.check.checker import Checker
from ...plan.errors import clip
from ...plan.schedule.scheduler import Outcome
from ...plan.syntax import LLM, Tool
from ...plan.values import to_text
from ...retrieval.finder import Need
from ...tools.core.threads import in_thread
from ..storage.draft import Draft
from .context import NodeContext

GUESSED = "a plan called it"
_MOST_ERRORS = 2
_TOOLS_FOR_AN_ERROR = 3


def undocumented(draft: Draft, checker: Checker) -> list[Tool]:
    if draft.documented is None:
        return []
    called = dict.fromkeys(site.tool for step in checker.steps for site in step.sites.values())
    return [tool for tool in called if tool is not LLM and tool.name not in draft.documented]


async def offer_after_a_plan(node: NodeContext, guessed: list[str], outcome: Outcome) -> None:
    retrieval = node.run.retrieval
    reasons = dict.fromkeys(await _tools_for_errors(node, outcome), "an error may ask for it")
    reasons |= dict.fromkeys(guessed, GUESSED)
    for name in [name for name in reasons if name not in node.withdrawn_tools]:
        retrieval.tools.setdefault(name, reasons[name])
        if name not in retrieval.offered:
            retrieval.offered.append(name)


async def _tools_for_errors(node: NodeContext, outcome: Outcome) -> list[str]:
    index = node.agent.index
    is_retrieved = node.settings.retrieval == "hybrid" and bool(index._finders)
    if not is_retrieved or not node.speakers["planner"].prompter.is_capable:
        return []
    calls = [task for done in outcome.steps for task in done.tasks if task.tries and not task.is_llm]
    errors = dict.fromkeys(task.error or to_text(task.shown) for task in calls if task.error or task.is_error_shaped)
    names = []
    for error in list(errors)[:_MOST_ERRORS]:
        need = Need(clip(Redactor().error(error)))  # The embedder may be a provider's.
        count = min(_TOOLS_FOR_AN_ERROR, node.settings.max_tools)
        choices = await in_thread(index._explain, need, count, node.settings, None)
        names += [choice.spec.name for choice in choices]
    return names
