"""What the scheduler needs from the graph: making tool calls, gating them, counting them and recording them."""

from functools import cached_property
from typing import Any

from langchain_core.tools import ToolException
from langgraph.errors import GraphBubbleUp
from pydantic import ValidationError

from ..configs import PlanfoldError
from ..plan.ledger import Task
from ..plan.syntax import LLM, Tool
from ..plan.values import dump_value, is_error_shaped, load_value
from ..prompts.excerpt import size
from ..tools.calling import call_tool
from ..tools.errors import ToolError
from ..tools.threads import in_thread
from .context import NodeContext
from .llm_step import ask_llm
from .run_record import shown, task_view

_LARGE = 20_000
ALREADY_DECIDED = (
    "These calls have already been decided, so this decision was not used. Read the thread's latest state."
)
# A fault of the code or of its arguments fails again however often it is tried.
_LASTING = (ToolException, ValidationError, ValueError, TypeError, LookupError, AttributeError, ArithmeticError)


def is_llm(task: Task) -> bool:
    return task.tool == LLM.name and task.source == LLM.source


class ToolCaller:
    def __init__(self, node: NodeContext) -> None:
        self.artifacts: dict[str, Any] = {}
        self._node = node
        self._unclaimed: dict[str, Any] = {}  # Results that no plan holds yet.
        self._made = sum(1 for task in node.ledger.tasks.values() if task.tries and not is_llm(task))

    @cached_property
    def _system_prompt(self) -> str | None:
        return self._node.situation().system_prompt

    @property
    def _follows_results(self) -> bool:
        run = self._node.run
        return run.informed_from is not None and len(run.plans) >= run.informed_from

    def clock(self) -> float:
        return self._node.budgets.clock()

    def counts_as_write(self, tool: Tool) -> bool:
        return self._node.agent.gates.counts_as_write(tool)

    def is_ordered_as_write(self, tool: Tool) -> bool:
        """Whatever the plan does with its result."""
        return self.counts_as_write(tool) or self.may_hold(tool)

    def may_hold(self, tool: Tool) -> bool:
        return self._node.agent.gates.may_hold(tool, follows_results=self._follows_results)

    def holds(self, task: Task) -> bool:
        node = self._node
        is_new = self._follows_results and not node.ledger.is_left_over(task.meaning, node.run.informed_from or 0)
        return node.agent.gates.holds(task, node.call_context, follows_results=is_new)

    async def earlier_result(self, name: str) -> tuple[Any, int] | None:
        return await self._node.results.load(name, self._node.large_values)

    def refusal(self, task: Task) -> str | None:
        if is_llm(task):
            return None
        if (limit := self._node.settings.max_tool_calls) and self._made >= limit:
            return str(self._node.budgets.hit("max_tool_calls"))
        self._made += 1
        return None

    def changed(self, task: Task) -> None:
        self._node.emit("task", **task_view(task, self._node.redact, with_result=False))

    async def record(self, task: Task) -> None:
        journal = self._node.step.journal
        await journal.record("task", await self._node.stored_task(task))
        if task.status == "running" and task.decided_at and not await journal.claim(task.id, task.decided_at):
            raise PlanfoldError(ALREADY_DECIDED)

    async def call(self, task: Task) -> None:
        result = await self._result(task)
        is_large = size(result, _LARGE) > _LARGE
        await in_thread(self._keep, task, result) if is_large else self._keep(task, result)

    def _keep(self, task: Task, result: Any) -> None:
        node = self._node
        task.value, task.is_error_shaped = dump_value(result), is_error_shaped(result)
        task.shown = shown(result, node.redact)
        if not is_llm(task):
            node.agent.shapes.learn(node.catalogue.by_name[task.tool], task.args, result, node.conversation_id)
        if '"$"' not in task.value:  # Plain JSON data, which loading would give just so.
            self._unclaimed[task.id] = result

    def copy_of_result(self, task: Task) -> Any:
        return self._unclaimed.pop(task.id) if task.id in self._unclaimed else load_value(task.value)

    async def _result(self, task: Task) -> Any:
        node = self._node
        if is_llm(task):
            return await ask_llm(node.models, task.args["prompt"], task.args.get("type", "str"), self._system_prompt)
        try:
            result = await call_tool(node.catalogue.by_name[task.tool], task.args, node.call_context, task.id)
        except GraphBubbleUp:
            message = f"{task.tool} tried to pause or steer the graph. Gate it with interrupt_on instead."
            raise ToolError(message) from None
        except Exception as error:
            text = str(error) if isinstance(error, ToolException) else f"{type(error).__name__}: {error}"
            was_cut_off = isinstance(error, TimeoutError | ConnectionResetError)
            raise ToolError(
                node.redact(text),
                retryable=getattr(error, "retryable", not isinstance(error, _LASTING)),
                retry_after=getattr(error, "retry_after", None),
                unknown_outcome=getattr(error, "unknown_outcome", was_cut_off),
            ) from error
        if result.artifact is not None:
            self.artifacts[task.id] = result.artifact
        return result.value
