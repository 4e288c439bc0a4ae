"""One tool call, made through LangChain so that validation, callbacks and tracing work as in any other agent."""

import functools
import inspect
from collections.abc import Callable
from contextvars import ContextVar
from typing import Any
from weakref import WeakKeyDictionary

from langchain_core.messages import BaseMessage
from langchain_core.runnables import RunnableConfig

from ..models.langgraph_compat import is_blocking, with_work_wrapped
from .errors import ToolError
from .functions import annotations_of
from .injection import CallContext, injectors
from .results import ToolResult, read_result
from .spec import ToolSpec
from .threads import in_thread

__all__ = ["CallContext", "ToolResult", "call_tool"]

_MOST_TRACED = 10_000
# LangChain turns a result into message text, in which 4 and "4" look alike. The tool's own outcome is kept here.
_outcome: ContextVar[dict[str, Any]] = ContextVar("tool_outcome")


async def call_tool(spec: ToolSpec, args: dict[str, Any], context: CallContext, call_id: str) -> ToolResult:
    """Call a tool with arguments under their own names. Any failure raises, even one that the tool handles itself."""
    caller = _callers.get(spec) or _callers.setdefault(spec, _Caller(spec))
    args = {name: value for name, value in args.items() if name not in caller.injectors}
    for inject in filter(None, caller.injectors.values()):
        args |= inject(context, call_id)
    call = {"type": "tool_call", "name": spec.name, "args": args, "id": call_id}
    if caller.blocks:
        return await in_thread(caller.invoke, call, context.config)
    return await caller.ainvoke(call, context.config)


class _Caller:
    """What can be worked out about calling one tool before its first call."""

    def __init__(self, spec: ToolSpec) -> None:
        tool = spec.tool
        self.blocks = is_blocking(tool)
        self.injectors = injectors(tool, spec.parameters["properties"])
        self.tool = with_work_wrapped(tool, lambda work: _recording(work, self.blocks))

    def invoke(self, call: dict[str, Any], config: RunnableConfig) -> ToolResult:
        _outcome.set(outcome := {})
        return self._read(self.tool.invoke(call, config), outcome)

    async def ainvoke(self, call: dict[str, Any], config: RunnableConfig) -> ToolResult:
        token = _outcome.set(outcome := {})
        try:
            return self._read(await self.tool.ainvoke(call, config), outcome)
        finally:
            _outcome.reset(token)

    def _read(self, message: Any, outcome: dict[str, Any]) -> ToolResult:
        if (error := outcome.get("error")) and getattr(message, "status", None) == "error":
            # The tool's handler chose the words; the exception still knows whether a retry can help.
            raise ToolError(
                message.text or str(error),
                retryable=getattr(error, "retryable", False),
                retry_after=getattr(error, "retry_after", None),
                unknown_outcome=getattr(error, "unknown_outcome", False),
            ) from error
        if "value" not in outcome:
            return read_result(self.tool.name, message, message)
        has_artifact = self.tool.response_format == "content_and_artifact"
        return read_result(self.tool.name, message, outcome["value"][0] if has_artifact else outcome["value"])


_callers: WeakKeyDictionary[ToolSpec, _Caller] = WeakKeyDictionary()


def _recording(work: Callable[..., Any], blocks: bool) -> Callable[..., Any]:
    def run(*args: Any, **kwargs: Any) -> Any:
        outcome = _outcome.get()
        try:
            outcome["value"] = work(*args, **kwargs)
        except Exception as error:
            outcome["error"] = error
            raise
        return _for_callbacks(outcome["value"])

    async def arun(*args: Any, **kwargs: Any) -> Any:
        outcome = _outcome.get()
        try:
            outcome["value"] = await work(*args, **kwargs)
        except Exception as error:
            outcome["error"] = error
            raise
        return _for_callbacks(outcome["value"])

    recorder = functools.wraps(work)(run if blocks else arun)
    # LangChain evaluates these on every call, only to find the parameter that takes the config.
    recorder.__annotations__ = {name: kind for name, kind in annotations_of(work).items() if kind is RunnableConfig}
    vars(recorder)["__signature__"] = inspect.signature(work)  # It asks for this on every call, too.
    return recorder


def _for_callbacks(value: Any) -> Any:
    """LangChain writes a result as JSON in one go, which for a long list would hold up every other call."""
    if type(value) is tuple and len(value) == 2:  # Perhaps content and an artifact.
        return _for_callbacks(value[0]), value[1]
    if type(value) is list and len(value) > _MOST_TRACED and not isinstance(value[0], BaseMessage):
        return [*value[:_MOST_TRACED], f"[… {len(value) - _MOST_TRACED:,} items left out]"]
    return value
