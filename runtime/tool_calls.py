"""What the scheduler needs from the graph: making tool calls, gating them, counting them and recording them."""

from typing import Any

from langchain_core.tools import ToolException
from langgraph.errors import GraphBubbleUp
from pydantic import ValidationError

from ..plan.ledger import Task
from ..plan.syntax import LLM, Tool
from ..tools.calling import call_tool
from ..tools.errors import ToolError
from .context import NodeContext
from .llm_step import ask_llm
from .run_record import task_view

# A fault of the code or of its arguments fails again however often it is tried.
_LASTING = (ToolException, ValidationError, ValueError, TypeError, LookupError, AttributeError, ArithmeticError)


def is_llm(task: Task) -> bool:
    return task.tool == LLM.name and task.source == LLM.source


class ToolCaller:
    def __init__(self, node: NodeContext) -> None:
        self.artifacts: dict[str, Any] = {}
        self._node = node
        self._made = sum(1 for task in node.ledger.tasks.values() if task.tries and not is_llm(task))

    def clock(self) -> float:
        return self._node.budgets.clock()

    def may_gate(self, tool: Tool) -> bool:
        return tool is not LLM and tool.name in self._node.agent.gates

    def gates(self, task: Task) -> bool:
        is_new = task.plan > 0 and not self._node.ledger.first_planned(task.key)
        return self._node.agent.gates.holds(task, self._node.call_context, is_new_in_replan=is_new)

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
        await self._node.step.journal.record("task", vars(task))

    async def call(self, task: Task) -> Any:
        node = self._node
        if is_llm(task):
            return await ask_llm(node.models, task.args["prompt"], task.args.get("type", "str"))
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
