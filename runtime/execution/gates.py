"""Which calls wait for a person, and what that person is told."""

from collections.abc import Collection, Mapping
from fnmatch import fnmatchcase
from typing import Any

from langchain_core.messages import ToolCall

from ...configs import Settings, UsageError
from ...configs.errors import did_you_mean
from ...models.langgraph_compat import gives_langchains_own_words
from ...plan.ledger import Task
from ...plan.provenance.labels import STEERED
from ...plan.syntax import Tool
from ...tools.core.catalogue import Catalogue
from ...tools.core.injection import CallContext
from ...tools.core.spec import ToolSpec

ALWAYS_KEY = "planfold_always"
"""In a config's `configurable`: the tools that `approve_writes` no longer asks about."""
HELD_NOTE = "Held, because text from outside may have led to it."
_DECISIONS = ["approve", "edit", "reject", "respond"]


class Gates:
    """`interrupt_on` holds True, False or LangChain's InterruptOnConfig, by tool name."""

    def __init__(
        self,
        interrupt_on: Mapping[str, Any] | None,
        catalogue: Catalogue,
        settings: Settings,
        asked_elsewhere: Collection[str] = (),
    ) -> None:
        """`asked_elsewhere` names the tools whose every call a middleware puts to a person."""
        if not isinstance(interrupt_on, Mapping | None):
            raise UsageError("interrupt_on maps tool names to True, as in {'send_email': True}.")
        self.is_strict = settings.approve_replan_writes
        self._asked_elsewhere = asked_elsewhere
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
        """Whether the application takes approvals."""
        return bool(self._rules) or self._settings.takes_approvals

    def is_asked_elsewhere(self, tool_name: str) -> bool:
        return tool_name in self._asked_elsewhere

    def trusts(self, spec: ToolSpec) -> bool:
        patterns = self._settings.trusted_tools
        is_named = any(fnmatchcase(name, pattern) for pattern in patterns for name in (spec.name, spec.source))
        return is_named or (spec.tool.metadata or {}).get("trusted") is True or gives_langchains_own_words(spec.tool)

    def counts_as_write(self, tool: Tool) -> bool:
        """Every tool does, except a declared read that no gate names."""
        return tool.effect != "read" or tool.name in self._rules

    def may_hold(self, tool: Tool) -> bool:
        return tool.name in self._rules or (self.counts_as_write(tool) and self._settings.approve_writes)

    def asks_about_every_call(self, tool_name: str, context: CallContext) -> bool:
        """And lets it be approved or rejected, whatever its arguments."""
        is_named = tool_name in self._rules and "when" not in self._rules[tool_name]
        may_decide = {"approve", "reject"} <= {*self.allowed(tool_name)}
        return may_decide and (is_named or self._holds_all_writes_of(tool_name, context))

    def _holds_all_writes_of(self, tool_name: str, context: CallContext) -> bool:
        always = context.config.get("configurable", {}).get(ALWAYS_KEY, ())
        return self._settings.approve_writes and tool_name not in always

    def holds(self, task: Task, context: CallContext) -> bool:
        if task.effect == "read" or task.preview:
            return False
        if self._holds_all_writes_of(task.tool, context):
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
        if task.gaps:  # The application's own wording would take a gap for a value.
            text = f"Approve this call to {task.tool}, whatever fills the gaps in <>?"
        elif callable(text):
            text = text(_tool_call(task), context.state, context.runtime)
        return "\n".join([str(text), *_sources(task), *[HELD_NOTE] * task.is_held])


def _sources(task: Task) -> list[str]:
    from_tools = {name: [one for one in sources if one != STEERED] for name, sources in task.sources.items()}
    named = [name for name, tools in from_tools.items() if tools]
    lines = [f"From another tool's output: {', '.join(named)}"] if named else []
    for name, tools in from_tools.items():
        through = f", through {STEERED}" if STEERED in task.sources[name] and tools else ""
        lines.append(f"{name} comes from {', '.join(tools) or STEERED}{through}")
    if task.decided_by:
        lines.append(f"Whether it is made depends on {', '.join(task.decided_by)}")
    return lines


def _tool_call(task: Task) -> ToolCall:
    return ToolCall(name=task.tool, args=task.args, id=task.id, type="tool_call")
