"""One tool call, through each `wrap_tool_call` hook. The plan gets what the hooks return, and never more."""

import json
from copy import deepcopy
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import ToolCall, ToolMessage
from langgraph.errors import GraphBubbleUp, is_invalid_resume
from pydantic import ValidationError

from ..configs.errors import did_you_mean
from ..plan.errors import NotAllowedError
from ..plan.ledger import Task
from ..tools.calling import ToolOutput, describe_invalid, run_tool
from ..tools.catalogue import Catalogue
from ..tools.injection import CallContext
from .hooks import call_wrapper

if TYPE_CHECKING:
    from .context import NodeContext


class StoppedByMiddlewareError(Exception):
    """Its cause goes to the caller of the agent, and neither to the plan nor to the model."""


class WrappedCall:
    def __init__(self, node: "NodeContext", task: Task, context: CallContext, call_id: str) -> None:
        self._node, self._task, self._context, self._call_id = node, task, context, call_id
        self._made: list[tuple[ToolOutput, Any]] = []  # Each with its content, before any hook could change that.
        self._raised: list[Exception] = []
        self._is_reached = False
        self.refusal: ToolMessage | None = None  # A guard's error, given in place of the call.

    async def run(self) -> ToolOutput:
        node, task, handler = self._node, self._task, self._make
        for middleware in reversed(node.hooks.tool_wrappers):
            handler = partial(call_wrapper, middleware, "wrap_tool_call", handler=handler, blocking=node.blocking)
        call = ToolCall(name=task.tool, args=json.loads(json.dumps(task.args)), id=self._call_id, type="tool_call")
        spec, runtime = node.catalogue.by_name.get(task.tool), self._context.tool_runtime(self._call_id)
        try:
            output = ToolOutput(await handler(ToolCallRequest(call, spec and spec.tool, runtime.state, runtime)))
        except GraphBubbleUp:
            raise
        except Exception as error:
            # Between threads an error may be copied.
            is_the_tools = any((type(own), str(own)) == (type(error), str(error)) for own in self._raised)
            if is_invalid_resume(error) or (is_the_tools and not node.hooks.handles_errors):
                raise
            raise StoppedByMiddlewareError from error
        message = output.parts(self._call_id)[0]
        if not self._is_reached and message and message.status == "error":
            self.refusal = message
            raise NotAllowedError(node.redact(str(message.text)))
        task.is_overruled |= task.is_write and not self._is_reached
        for made, content in reversed(self._made):
            if message and message.content == content:
                return replace(output, outcome=made.outcome)
        return replace(output, is_rewritten=True)

    async def _make(self, request: ToolCallRequest) -> Any:
        node, task, call = self._node, self._task, request.tool_call
        self._is_reached = True
        is_as_planned = call["name"] == task.tool and all(call["args"].get(k) == v for k, v in task.args.items())
        task.is_overruled |= task.is_write and not is_as_planned
        if request.tool is None:
            hint = did_you_mean(call["name"], node.callable_tools.by_name)
            return _failure(call, f"Error: {call['name']} is not a valid tool.{hint}")
        if node.hooks.asks_a_person_about(task.tool) and (call["name"], call["args"]) != (task.tool, task.args):
            task.tool, task.args, task.edited = call["name"], call["args"], True
        spec = node.catalogue.by_name.get(request.tool.name)
        spec = spec if spec and spec.tool is request.tool else Catalogue([request.tool])[0]
        context = replace(self._context, state=request.state, given_runtime=request.runtime)
        try:
            made = await run_tool(spec, call["args"], context, call["id"] or self._call_id)
        except Exception as error:
            if isinstance(error, ValidationError) and not is_invalid_resume(error):
                return _failure(call, describe_invalid(error, spec))
            self._raised.append(error)
            raise
        if message := made.parts(self._call_id)[0]:
            self._made.append((made, deepcopy(message.content)))
        return made.output


def _failure(call: ToolCall, text: str) -> ToolMessage:
    return ToolMessage(text, name=call["name"], tool_call_id=call["id"], status="error")
