"""A model that has read outside text is not trusted to act on its own word. This decides what becomes of its calls."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from itertools import islice

from ...configs import PlanfoldError
from ...configs.links import NEXT_LINK
from ...models.langgraph_compat import stays_inside_the_agent
from ...models.streaming import Prompt
from ...models.tokens import estimate_tokens
from ...plan.ledger import FINISHED, Task, call_key
from ...plan.provenance.addresses import is_url, takes_an_address
from ...plan.provenance.labels import STEERED
from ...plan.provenance.origins import Origins
from ...plan.provenance.prose import Exposure
from ...plan.schedule.runner import Hold
from ...prompts.instructions import Prompter
from ...prompts.second_look import ASKED, DECIDED, REPEATED, MaskedCall, Masker, known_words, second_look
from .budgets import BudgetSpentError
from .context import NodeContext
from .llm_step import read_typed
from .outside_text import result_of, results_in, system_prompt, users_words

_MOST_LINES = 20  # For one call site, of those that differ only in what the user wrote.
_FOR_MESSAGES = 0.6  # Of the window.


class SecondLook:
    def __init__(self, node: NodeContext) -> None:
        self._node = node
        self._gates = node.agent.gates
        self._met = 0  # How many of the ledger's tasks have been met.
        self._unfinished: list[Task] = []

    def hold(self, task: Task) -> Hold:
        """Inside LangChain's agent a person is asked later, about the calls as the guards have left them."""
        node = self._node
        state = node.run.outside
        for_a_person: Hold = None if node.agent.works_in_waves else "person"
        if self._gates.may_hold_any and self.needs_a_person(task):
            return for_a_person
        if not node.settings.second_look or self._gates.is_asked_elsewhere(task.tool) or not self._is_suspect(task):
            return None
        if self._is_allowed(task):
            return None
        if task.tool not in state.refused_tools:
            return "look"
        task.is_held = True
        return for_a_person if self._gates.may_hold_any else "refusal"

    def needs_a_person(self, task: Task) -> bool:
        gates = self._gates
        if gates.holds(task, self._node.call_context):
            return True
        task.is_held |= gates.is_strict and self._is_suspect(task)
        return task.is_held and gates.may_hold_any

    async def look_at(self, tasks: Sequence[Task]) -> None:
        state = self._node.run.outside
        masked = [(task, self._masked(task)) for task in tasks]
        lines = self._lines(masked)
        if not await self._says_yes({task.tool for task in tasks}, lines):
            state.refused_tools = sorted({*state.refused_tools, *(task.tool for task in tasks)})
            return
        state.allowed_calls += [line for line in lines if line not in state.allowed_calls]
        for task, call in masked:
            seen = state.allowed.setdefault(_site(task), {})
            for name, kinds in call.kinds.items():
                seen[name] = sorted(kinds.union(seen.get(name, ())))

    def _is_suspect(self, task: Task) -> bool:
        node = self._node
        if task.is_llm or not (task.exposure or task.is_steered):
            return False
        spec = node.catalogue.by_name.get(task.tool)
        if spec and stays_inside_the_agent(spec.tool) and not self._gates.is_strict:
            return False
        if task.effect == "read" and not self._puts_something_in_a_url(task):
            return False
        if not task.is_steered and node.ledger.claim_left_over(task):
            return False
        if task.is_steered or task.exposure == Exposure.PROSE or self._gates.is_strict:
            return True
        return self._masked(task).is_from_inside or self._origins.names_the_tool(task.tool)

    def _puts_something_in_a_url(self, task: Task) -> bool:
        spec = self._node.catalogue.by_name.get(task.tool)
        if not (spec and takes_an_address(spec, _own_arguments(task))):
            return False
        call = self._masked(task)
        kinds = {kind.partition(" ")[0] for kinds in call.kinds.values() for kind in kinds} - {"user"}
        if self._gates.is_strict:
            return bool(kinds - {"number"})
        if kinds != {"field"}:
            return not kinds <= {"plan", "number"}
        # A link from a result may lead to a stranger, so nothing else may go with it.
        urls = [value for value in call.values if isinstance(value, str) and is_url(value)]
        goes_to_the_users = bool(urls) and all(map(self._origins.is_users, urls))
        return len(call.values) > max(len(urls), 1) and not goes_to_the_users

    def _is_allowed(self, task: Task) -> bool:
        """A yes to a value of which nothing was known but that a model wrote it is a yes to any value in its place."""
        if (seen := self._node.run.outside.allowed.get(_site(task))) is None:
            return False
        is_open = {name: "model" in kinds for name, kinds in seen.items()}
        if all(is_open.get(name) for name in task.args):
            return True
        return all(
            name in seen and (is_open[name] or kinds <= {*seen[name], "user", "plan"})
            for name, kinds in self._masked(task).kinds.items()
        )

    def _lines(self, masked: list[tuple[Task, MaskedCall]]) -> list[str]:
        made = {task.key for task in self._node.ledger.tasks.values() if task.tries}
        asked = {call.key for call in self._node.run.outside.asked} - made
        by_site: dict[str, dict[str, str]] = {}
        lines: dict[tuple[str, str], int] = {}
        for task, call in masked:
            notes = [REPEATED] * (task.place.count("/") > 1) + [DECIDED] * (STEERED in task.decided_by)
            notes += [ASKED] * (call_key(task.tool, task.args) in asked)
            line = " ".join([call.text, *notes])
            shown = by_site.setdefault(_site(task), {})
            kinds = repr(sorted((name, sorted(kinds)) for name, kinds in call.kinds.items()))
            if line not in shown.values() and (len(shown) < _MOST_LINES or kinds not in shown):
                shown[line if kinds in shown else kinds] = line
            key = _site(task), line if line in shown.values() else shown[kinds]
            lines[key] = lines.get(key, 0) + 1
        return [line + f" [{count:,} such calls]" * (count > 1) for (_, line), count in lines.items()]

    async def _says_yes(self, tools: set[str], lines: list[str]) -> bool:
        """Anything else holds the calls: a failure, a spent budget, or a yes with a but."""
        node = self._node
        if not node.speakers["look"].prompter.is_capable:
            return False
        specs = [node.catalogue.by_name[name] for name in sorted(tools) if name in node.catalogue.by_name]

        def write(prompter: Prompter, share: float) -> Prompt:
            messages = _latest(self._users_words, prompter.window * share * _FOR_MESSAGES)
            return second_look(self._system_prompt, messages, specs, node.run.outside.allowed_calls, lines)

        with suppress(PlanfoldError, BudgetSpentError, ValueError):
            reply = await replace(node.models, leaves_errors=False).call("look", write)
            return not reply.cut and read_typed(reply.text.strip(), ["yes", "no"]) == "yes"
        return False

    def _masked(self, task: Task) -> MaskedCall:
        spec = self._node.catalogue.by_name.get(task.tool)
        if task.exposure:
            self._catch_up()
        return self._masker.mask(task, _own_arguments(task), spec.parameters if spec else {})

    def _catch_up(self) -> None:
        node = self._node
        tasks = node.ledger.tasks
        new = list(islice(reversed(tasks.values()), len(tasks) - self._met))[::-1]
        waiting = [*self._unfinished, *new]
        self._met = len(tasks)
        self._unfinished = [task for task in waiting if task.status not in (*FINISHED, "reused")]
        for task in waiting:
            if task.status in ("ok", "error") and task.tries and not task.is_llm:
                self._origins.add(result_of(node, task))

    @cached_property
    def _system_prompt(self) -> str | None:
        return system_prompt(self._node)

    @cached_property
    def _users_words(self) -> list[str]:
        return users_words(self._node, self._node.model_messages)

    @cached_property
    def _origins(self) -> Origins:
        node = self._node
        origins = Origins([self._system_prompt or "", *self._users_words])
        for id, result in results_in(node, node.state["messages"]):
            if id not in node.ledger.tasks:
                origins.add(result)
        return origins

    @cached_property
    def _masker(self) -> Masker:
        node = self._node
        tools = node.catalogue.by_name
        used = {*node.run.retrieval.tools, *(task.tool for task in node.ledger.tasks.values())}
        words = known_words((tools[name] for name in used if name in tools), self._users_words)
        return Masker(self._origins, tools, words)


def _site(task: Task) -> str:
    return f"{task.draft} {re.split('[/@]', task.place)[0]} {task.tool}"


def _own_arguments(task: Task) -> dict[str, object]:
    """The link to a next page is the server's."""
    return {name: value for name, value in task.args.items() if name != NEXT_LINK}


def _latest(messages: list[str], tokens: float) -> list[str]:
    """The request is never left out."""
    for count, message in enumerate(reversed(messages)):
        tokens -= estimate_tokens(message)
        if tokens < 0 and count:
            return messages[-count:]
    return messages
