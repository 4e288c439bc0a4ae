"""Which calls wait for a person, and what that person is told."""

from collections.abc import Mapping
from typing import Any

from langchain_core.messages import ToolCall

from ...configs import Settings, UsageError
from ...configs.errors import did_you_mean
from ...plan.ledger import Task
from ...plan.syntax import Tool
from ...tools.core.catalogue import Catalogue
from ...tools.core.injection import CallContext

_DECISIONS = ["approve", "edit", "reject", "respond"]


class Gates:
    """`interrupt_on` holds True, False or LangChain's InterruptOnConfig, by tool name."""

    def __init__(self, interrupt_on: Mapping[str, Any] | None, catalogue: Catalogue, settings: Settings) -> None:
        if not isinstance(interrupt_on, Mapping | None):
            raise UsageError("interrupt_on maps tool names to True, as in {'send_email': True}.")
        self._catalogue = catalogue
        self._settings = settings
        self._rules: dict[str, Mapping[str, Any]] = {}
        for name, rule in (interrupt_on or {}).items():
            if name not in catalogue.by_name:  # A misspelt name would leave the tool ungated.
                hint = did_you_mean(name, catalogue.by_name)
                raise UsageError(f"interrupt_on names '{name}', which is not a tool.{hint}")
            if rule is False:
                continue
            self._rules[name] = rule = {"allowed_decisions": _DECISIONS} if rule is True else rule
            allowed = rule.get("allowed_decisions") if isinstance(rule, Mapping) else None
            if not allowed or not set(allowed) <= set(_DECISIONS):
                fix = f"must be True, False or have allowed_decisions from {_DECISIONS}"
                raise UsageError(f"interrupt_on['{name}'] {fix}.")

    def __contains__(self, tool_name: str) -> bool:
        return tool_name in self._rules

    @property
    def may_hold_any(self) -> bool:
        return bool(self._rules) or self._holds_all(follows_results=True)

    def counts_as_write(self, tool: Tool) -> bool:
        """Every tool does, except a declared read that no gate names."""
        return tool.effect != "read" or tool.name in self._rules

    def may_hold(self, tool: Tool, *, follows_results: bool) -> bool:
        return tool.name in self._rules or (self.counts_as_write(tool) and self._holds_all(follows_results))

    def holds(self, task: Task, context: CallContext, *, follows_results: bool) -> bool:
        if task.effect == "read":
            return False
        if self._holds_all(follows_results):
            return True
        if "when" not in self._rules.get(task.tool, ()):
            return task.tool in self._rules
        from langchain.agents.middleware import ToolCallRequest

        tool = self._catalogue.by_name[task.tool].tool
        request = ToolCallRequest(_tool_call(task), tool, context.state, context.tool_runtime(task.id))
        return bool(self._rules[task.tool]["when"](request))

    def allowed(self, tool_name: str) -> list[str]:
        return list(self._rules.get(tool_name, {}).get("allowed_decisions", _DECISIONS))

    def description(self, task: Task, context: CallContext) -> str:
        text = self._rules.get(task.tool, {}).get("description") or f"Approve this call to {task.tool}?"
        if callable(text):
            text = text(_tool_call(task), context.state, context.runtime)
        return f"{text}\nFrom another tool's output: {', '.join(task.derived)}" if task.derived else str(text)

    def _holds_all(self, follows_results: bool) -> bool:
        return self._settings.approve_writes or (self._settings.approve_replan_writes and follows_results)


def _tool_call(task: Task) -> ToolCall:
    return ToolCall(name=task.tool, args=task.args, id=task.id, type="tool_call")
