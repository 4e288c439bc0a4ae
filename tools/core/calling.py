"""One tool call, made through LangChain so that validation, callbacks and tracing work as in any other agent."""

import functools
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any
from weakref import WeakKeyDictionary

from langchain_core.messages import BaseMessage, ToolMessage, convert_to_messages
from langchain_core.messages.tool import ToolOutputMixin
from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool
from pydantic import ValidationError

from ...models.langgraph_compat import content_of, is_blocking, with_work_wrapped, writes_of
from .background import submit
from .errors import ToolError
from .functions import annotations_of
from .injection import CallContext, injectors
from .results import ToolResult, read_result
from .spec import ToolSpec
from .threads import in_thread

__all__ = [
    "CallContext",
    "ToolOutput",
    "ToolResult",
    "call_tool",
    "describe_invalid",
    "recording",
    "recording_copy",
    "run_tool",
    "sees_the_state",
]

_MOST_TRACED = 10_000
# LangChain turns a result into message text, in which 4 and "4" look alike. The tool's own outcome is kept here.
_outcome: ContextVar[dict[str, Any]] = ContextVar("tool_outcome")


@dataclass(frozen=True)
class ToolOutput:
    """What LangChain made of a call, with what the tool itself returned or raised."""

    output: Any  # A ToolMessage, a Command, or a list of them.
    outcome: dict[str, Any] = field(default_factory=dict)

    def parts(self, call_id: str) -> tuple[Any, list[Any]]:
        """The call's own message, if it has one, and the Commands without it."""
        if isinstance(self.output, ToolMessage):
            return self.output, []
        from langgraph.types import Command  # It takes long to import.

        message, commands = None, []
        for part in self.output if isinstance(self.output, list) else [self.output]:
            command = part if isinstance(part, Command) else Command(update={"messages": [part]})
            writes = []
            for key, value in writes_of(command):
                if key == "messages" and command.graph is None:
                    value = convert_to_messages(value if isinstance(value, list) else [value])
                    message = next((m for m in value if getattr(m, "tool_call_id", None) == call_id), message)
                    value = [m for m in value if m is not message]
                writes += [(key, value)] * (key != "messages" or bool(value))
            if command.graph is not None:
                commands.append(command)
            elif writes:
                commands.append(Command(update=writes))
        return message, commands

    def goes_to(self, node: str) -> bool:
        """Whether a Command sends the run on to that node of the agent's own graph."""
        parts = self.output if isinstance(self.output, list) else [self.output]
        return any(getattr(part, "goto", None) in (node, [node]) and part.graph is None for part in parts)

    def is_as_returned(self, message: ToolMessage) -> bool:
        """Whether the message says just what the tool returned."""
        value = self.outcome["value"]
        if isinstance(value, ToolOutputMixin) or (
            type(value) is list and value and isinstance(value[0], ToolOutputMixin)
        ):
            return False
        return message.content == content_of(_for_callbacks(value))

    def result(self, name: str, message: Any) -> ToolResult:
        """Any failure raises, even one that the tool handles itself."""
        if (error := self.outcome.get("error")) and getattr(message, "status", None) == "error":
            # The tool's handler chose the words; the exception still knows whether a retry can help.
            raise ToolError(
                message.text or str(error),
                retryable=getattr(error, "retryable", False),
                retry_after=getattr(error, "retry_after", None),
                unknown_outcome=getattr(error, "unknown_outcome", False),
            ) from error
        value = self.outcome.get("value", message)
        is_wrapped = any(isinstance(part, ToolOutputMixin) for part in (value[:1] if type(value) is list else [value]))
        return read_result(name, message, message if is_wrapped else value)


async def call_tool(spec: ToolSpec, args: dict[str, Any], context: CallContext, call_id: str) -> ToolResult:
    output = await run_tool(spec, args, context, call_id)
    return output.result(spec.name, output.parts(call_id)[0])


async def run_tool(spec: ToolSpec, args: dict[str, Any], context: CallContext, call_id: str) -> ToolOutput:
    """Call a tool with arguments under their own names."""
    caller = _caller_of(spec)
    args = {name: value for name, value in args.items() if name not in caller.injectors}
    for inject in filter(None, caller.injectors.values()):
        args |= inject(context, call_id)
    call = {"type": "tool_call", "name": spec.name, "args": args, "id": call_id}
    if caller.blocks:
        return await in_thread(caller.invoke, call, context.config)
    return await caller.ainvoke(call, context.config)


def sees_the_state(spec: ToolSpec) -> bool:
    return any(_caller_of(spec).injectors.values())


def _caller_of(spec: ToolSpec) -> "_Caller":
    return _callers.get(spec) or _callers.setdefault(spec, _Caller(spec))


def recording_copy(tool: BaseTool, *, blocking: bool) -> BaseTool:
    """For someone else to call, inside `recording()`. A sync caller can call it even if the tool is async."""
    blocks = is_blocking(tool)
    copy = with_work_wrapped(tool, lambda work: _recording(work, blocks, tool))
    if blocking and not blocks:
        vars(copy)["invoke"] = lambda *args, **named: submit(copy.ainvoke(*args, **named)).result()
    return copy


@contextmanager
def recording() -> Iterator[dict[str, Any]]:
    """Gets the `value` that a tool returns inside it, or the `error` that it raises."""
    token = _outcome.set(outcome := {})
    try:
        yield outcome
    finally:
        _outcome.reset(token)


def describe_invalid(error: ValidationError, spec: ToolSpec) -> str:
    """Pydantic's own text quotes the input, which holds the injected arguments too."""
    faults = [f"{'.'.join(map(str, fault['loc']))}: {fault['msg']}".lstrip(": ") for fault in error.errors()]
    return f"Error invoking tool '{spec.name}': {'; '.join(faults)}"


class _Caller:
    """What can be worked out about calling one tool before its first call."""

    def __init__(self, spec: ToolSpec) -> None:
        tool = spec.tool
        self.blocks = is_blocking(tool)
        self.injectors = injectors(tool, spec.parameters["properties"])
        self.tool = with_work_wrapped(tool, lambda work: _recording(work, self.blocks, tool))

    def invoke(self, call: dict[str, Any], config: RunnableConfig) -> ToolOutput:
        with recording() as outcome:
            return ToolOutput(self.tool.invoke(call, config), outcome)

    async def ainvoke(self, call: dict[str, Any], config: RunnableConfig) -> ToolOutput:
        with recording() as outcome:
            return ToolOutput(await self.tool.ainvoke(call, config), outcome)


_callers: WeakKeyDictionary[ToolSpec, _Caller] = WeakKeyDictionary()


def _recording(work: Callable[..., Any], blocks: bool, tool: BaseTool) -> Callable[..., Any]:
    def keep(value: Any) -> Any:
        has_artifact = tool.response_format == "content_and_artifact" and isinstance(value, tuple) and value
        _outcome.get({})["value"] = value[0] if has_artifact else value
        return _for_callbacks(value)

    def run(*args: Any, **kwargs: Any) -> Any:
        try:
            return keep(work(*args, **kwargs))
        except Exception as error:
            _outcome.get({})["error"] = error
            raise

    async def arun(*args: Any, **kwargs: Any) -> Any:
        try:
            return keep(await work(*args, **kwargs))
        except Exception as error:
            _outcome.get({})["error"] = error
            raise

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
