"""Our hooks, in three parts. `PlanningMiddleware` is all of them in one, and our factory places them apart."""

from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any

from langchain.agents.middleware import (
    AgentMiddleware,
    ExtendedModelResponse,
    ModelRequest,
    ModelResponse,
    ToolCallRequest,
)
from langchain_core.messages import AIMessage
from langgraph.config import get_config
from langgraph.types import Command

from ...runtime.execution.blocking import wait_for
from ...runtime.execution.graph_state import Update
from ...runtime.execution.outside_text import Input
from ...runtime.execution.planned_call import Handler, PlannedCall
from ...runtime.storage.job_state import JOB_KEY
from ...tools.core.threads import in_thread
from .approvals import ask_for_approvals, refusal_without_approval
from .ending import end_run
from .model_step import ModelStep
from .setup import Setup
from .stand_in import ModelAsk, with_stand_in


class _Hooks(AgentMiddleware[Any, Any, Any]):
    def __init__(self, setup: Setup) -> None:
        self._setup = setup
        self.state_schema = setup.state_schema


class PlanningRun(_Hooks):
    """Opens and closes a run. Listed first, it sees every input, and the answer as all other hooks have left it."""

    def before_agent(self, state: Any, runtime: Any) -> Update:
        key = self._setup.agent.schema.key
        inputs = [message.id for message in state["messages"] if isinstance(message, Input)]
        opening = {"saved_plan": state.get(key("saved_plan")), "inputs": inputs, JOB_KEY: state.get(JOB_KEY)}
        return {key("opening"): opening} | ({JOB_KEY: None} if state.get(JOB_KEY) else {})

    async def abefore_agent(self, state: Any, runtime: Any) -> Update:
        return self.before_agent(state, runtime)

    def after_agent(self, state: Any, runtime: Any) -> Update:
        return wait_for(end_run(self._setup.node(state, blocking=True)), get_config())

    async def aafter_agent(self, state: Any, runtime: Any) -> Update:
        return await end_run(self._setup.node(state, blocking=False))


class PlanningApprovals(_Hooks):
    """Listed first, it runs last, so that a person is shown the calls as the guards have left them."""

    def after_model(self, state: Any, runtime: Any) -> Update | None:
        return ask_for_approvals(self._setup.node(state, blocking=True))

    async def aafter_model(self, state: Any, runtime: Any) -> Update | None:
        return ask_for_approvals(self._setup.node(state, blocking=False))


class PlanningSteps(_Hooks):
    """Plans in place of the model, and wraps the plan's calls. Listed last, it gets what all other hooks pass on."""

    def wrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], ModelResponse[Any]]
    ) -> ExtendedModelResponse[Any]:
        update: Update = {}
        response = handler(with_stand_in(request, partial(self._reply, request.state, update)))
        return ExtendedModelResponse(response, Command(update=update) if update else None)

    async def awrap_model_call(
        self, request: ModelRequest[Any], handler: Callable[[ModelRequest[Any]], Awaitable[ModelResponse[Any]]]
    ) -> ExtendedModelResponse[Any]:
        update: Update = {}
        response = await handler(with_stand_in(request, partial(self._reply, request.state, update)))
        return ExtendedModelResponse(response, Command(update=update) if update else None)

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Any]) -> Any:
        if not self._concerns_us(request):
            return handler(request)
        return wait_for(self._call(request, partial(in_thread, handler), blocking=True), get_config())

    async def awrap_tool_call(self, request: ToolCallRequest, handler: Handler) -> Any:
        if not self._concerns_us(request):
            return await handler(request)
        return await self._call(request, handler, blocking=False)

    async def _reply(self, state: Any, update: Update, ask: ModelAsk) -> AIMessage:
        """`update` is left with what the last of several attempts wants stored."""
        step = ModelStep(self._setup, state, ask)
        message = await step.reply()
        update.clear()
        update.update(await step.update())
        return message

    def _concerns_us(self, request: ToolCallRequest) -> bool:
        """A call that no plan made and no gate can hold is LangChain's own business."""
        agent = self._setup.agent
        planned = PlannedCall.find(agent.schema.ours(request.runtime.state), request.tool_call["id"])
        return bool(planned) or agent.gates.may_hold_any

    async def _call(self, request: ToolCallRequest, handler: Handler, *, blocking: bool) -> Any:
        node = self._setup.node(request.runtime.state, blocking=blocking)
        if node.agent.gates.may_hold_any and (refusal := await refusal_without_approval(node, request.tool_call)):
            return refusal
        if not (planned := PlannedCall.find(node.state, request.tool_call["id"])):
            return await handler(request)
        return await PlannedCall(node, request, planned, leaves_errors=self._setup.leaves_tool_errors).make(handler)
