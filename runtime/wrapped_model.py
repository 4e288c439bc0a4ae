"""One reply, through each `wrap_model_call` hook.

A plan's calls and its own answer come to be only after the model has replied. A hook that looked at the reply may be
a guard, so it is also shown each of those, as if the model had sent it. A hook that only changes requests is not.
"""

from collections.abc import Awaitable, Callable, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from langchain.agents.middleware import ExtendedModelResponse, ModelRequest, ModelResponse
from langchain_core.messages import AIMessage
from langgraph.types import Command

from ..models.langgraph_compat import writes_of
from .budgets import Role
from .hooks import Middleware, call_wrapper

if TYPE_CHECKING:
    from .context import NodeContext

Request = ModelRequest[Any]
Response = ModelResponse[Any]
Handler = Callable[[Request], Awaitable[Response]]
_Layer = Callable[[Request], Awaitable[tuple[Response, list[Command[Any]]]]]


class AskedAgain(BaseException):
    """A hook wants another reply in place of the one that it was shown. Only the planner node can ask a model."""


class _WatchedResponse(ModelResponse[Any]):
    on_reading: Callable[[], None] | None = None

    def __getattribute__(self, name: str) -> Any:
        if name in ("result", "structured_response", "__dict__") and self.on_reading:
            self.on_reading()
        return super().__getattribute__(name)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, ModelResponse) and _plain(self) == _plain(other)


async def ask_through_wrappers(node: "NodeContext", role: Role, handler: Handler) -> Response:
    return await _through(node, node.hooks.model_wrappers, role, handler)


async def show_to_wrappers(node: "NodeContext", response: Response, earlier: Sequence[Any] = ()) -> Response:
    """`earlier` holds the messages that come before it, but are not in the state yet."""

    unshown = [response]

    async def handler(request: Request) -> Response:
        if not unshown:
            raise AskedAgain
        return unshown.pop()

    readers = [one for one in node.hooks.model_wrappers if one.name in node.run.readers]
    return await _through(node, readers, "planner", handler, earlier) if readers else response


async def _through(
    node: "NodeContext", wrappers: list[Middleware], role: Role, handler: Handler, earlier: Sequence[Any] = ()
) -> Response:
    async def innermost(request: Request) -> tuple[Response, list[Command[Any]]]:
        return await handler(request), []

    layer: _Layer = innermost
    for middleware in reversed(wrappers):
        layer = partial(_wrapped, node, middleware, layer)
    state: Any = node.app_state | {"messages": [*node.state["messages"], *earlier]}
    request = ModelRequest(
        model=node.agent.speakers[role].model.chat,  # type: ignore[arg-type]  # LangChain passes a binding on, too.
        messages=state["messages"],
        system_message=node.agent.system,
        tools=[*node.agent.tools, *node.hooks.provider_tools],
        response_format=node.hooks.response_format,
        state=state,
        runtime=node.runtime,
    )
    response, commands = await layer(request)
    for command in commands:
        if used := next((part for part in ("goto", "resume", "graph") if getattr(command, part)), None):
            raise NotImplementedError(f"Command {used} is not yet supported in wrap_model_call. Use a hook's jump_to.")
        node.write_app_state(writes_of(command))
    return response


async def _wrapped(
    node: "NodeContext", middleware: Middleware, inner: _Layer, request: Request
) -> tuple[Response, list[Command[Any]]]:
    commands, given, readers = list[Command[Any]](), list[_WatchedResponse](), node.run.readers

    async def handler(request: Request) -> Response:
        commands.clear()  # Those of an attempt that was given up.
        response, commands[:] = await inner(request)
        given.append(watched := _WatchedResponse(response.result, response.structured_response))
        watched.on_reading = lambda: None if middleware.name in readers else readers.append(middleware.name)
        return watched

    returned = await call_wrapper(middleware, "wrap_model_call", request, handler, blocking=node.blocking)
    for watched in given:
        watched.on_reading = None
    if isinstance(returned, ExtendedModelResponse):
        returned, commands = returned.model_response, [*commands, *filter(None, [returned.command])]
    return ModelResponse([returned]) if isinstance(returned, AIMessage) else _plain(returned), commands


def _plain(response: Response) -> Response:
    return ModelResponse(response.result, response.structured_response)
