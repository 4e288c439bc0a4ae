"""What the scheduler needs from the graph: making calls, gating them, counting them and recording them."""

from typing import Any

from langchain_core.tools import ToolException
from langgraph.errors import GraphBubbleUp
from pydantic import ValidationError

from ..plan.ledger import Task
from ..plan.syntax import LLM, Tool
from ..tools.calling import CallContext, call_tool
from ..tools.errors import ToolError
from .approval import needs_approval
from .llm_step import ask_llm
from .record import task_view
from .run import Run

# A fault of the code or of its arguments fails again however often it is tried.
_LASTING = (ToolException, ValidationError, ValueError, TypeError, LookupError, AttributeError, ArithmeticError)


def is_llm(task: Task) -> bool:
    return task.tool == LLM.name and task.source == LLM.source


class GraphHost:
    def __init__(self, run: Run) -> None:
        self.artifacts: dict[str, Any] = {}
        self._run = run
        self._made = sum(1 for task in run.ledger.tasks.values() if task.tries and not is_llm(task))
        self._context = CallContext(run.config, {"messages": run.state["messages"]}, run.runtime, run.agent.tools)

    def clock(self) -> float:
        return self._run.session.clock()

    def may_gate(self, tool: Tool) -> bool:
        return tool is not LLM and tool.name in self._run.agent.gates

    def gates(self, task: Task) -> bool:
        return needs_approval(self._run, task)

    def refusal(self, task: Task) -> str | None:
        if is_llm(task):
            return None
        if (limit := self._run.settings.max_tool_calls) and self._made >= limit:
            return str(self._run.budgets.hit("max_tool_calls"))
        self._made += 1
        return None

    def changed(self, task: Task) -> None:
        self._run.emit("task", **task_view(self._run, task, with_result=False))

    async def record(self, task: Task) -> None:
        await self._run.stage.journal.record("task", vars(task))

    async def call(self, task: Task) -> Any:
        if is_llm(task):
            return await ask_llm(self._run, task.args["prompt"], task.args.get("type", "str"))
        try:
            spec = self._run.agent.index.catalogue.by_name[task.tool]
            result = await call_tool(spec, task.args, self._context, task.id)
        except GraphBubbleUp:
            raise ToolError(
                f"{task.tool} tried to pause or steer the graph. Gate it with interrupt_on instead."
            ) from None
        except Exception as error:
            text = str(error) if isinstance(error, ToolException) else f"{type(error).__name__}: {error}"
            raise ToolError(
                self._run.redact(text),
                retryable=getattr(error, "retryable", not isinstance(error, _LASTING)),
                retry_after=getattr(error, "retry_after", None),
                unknown_outcome=getattr(
                    error, "unknown_outcome", isinstance(error, TimeoutError | ConnectionResetError)
                ),
            ) from error
        if result.artifact is not None:
            self.artifacts[task.id] = result.artifact
        return result.value
