"""Takes the model's place in a request, so that even hooks inside ours see a plan's calls as the model's reply."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, field, fields, replace
from typing import Any

from langchain.agents.middleware import ModelRequest
from langchain_core.messages import AIMessage, BaseMessage
from langgraph.config import get_config

from ...runtime.execution.blocking import wait_for


@dataclass(frozen=True)
class ModelAsk:
    """What LangChain would have sent to the model, once every hook has had its say."""

    model: Any
    request: ModelRequest[Any]
    tools: Sequence[Any] = ()
    options: dict[str, Any] = field(default_factory=dict)
    messages: Sequence[BaseMessage] = ()
    blocking: bool = False


Reply = Callable[[ModelAsk], Awaitable[AIMessage]]


def with_stand_in(request: ModelRequest[Any], reply: Reply) -> ModelRequest[Any]:
    """The request, with a model whose replies come from `reply`."""
    given = {part.name: getattr(request, part.name) for part in fields(request)}
    given["model"] = _StandIn(ModelAsk(request.model, request), reply)
    return _Request(**given)


class _Request(ModelRequest[Any]):
    def override(self, **overrides: Any) -> ModelRequest[Any]:  # type: ignore[override]
        """A model that a hook swaps in gets a stand-in too."""
        own: Any = self.model
        model = overrides.get("model", own)
        while type(model) in (_StandIn, _Bound):
            model = model.as_given()
        changed = super().override(**overrides | {"model": model})
        return with_stand_in(changed, own.planfold_reply)


class _StandIn:
    """To a hook it is the model itself, for `isinstance` too. Only what LangChain binds it to is planned."""

    def __init__(self, ask: ModelAsk, reply: Reply) -> None:
        self.planfold_ask = ask
        self.planfold_reply = reply

    @property
    def __class__(self) -> type:  # type: ignore[override]
        return self.planfold_ask.model.__class__

    def __getattr__(self, name: str) -> Any:
        return getattr(self.as_given(), name)

    def __eq__(self, other: object) -> bool:
        return other is self or other == self.as_given()

    def __hash__(self) -> int:
        return id(self.planfold_ask.model)

    def __or__(self, other: Any) -> Any:
        return self.as_given() | other

    def as_given(self) -> Any:
        return self.planfold_ask.model

    def bind(self, **options: Any) -> "_Bound":
        return self.bind_tools(self.planfold_ask.tools, **options)

    def bind_tools(self, tools: Sequence[Any], **options: Any) -> "_Bound":
        ask = self.planfold_ask
        return _Bound(replace(ask, tools=tools, options=ask.options | options), self.planfold_reply)


class _Bound(_StandIn):
    def as_given(self) -> Any:
        ask = self.planfold_ask
        return ask.model.bind_tools(ask.tools, **ask.options) if ask.tools else ask.model.bind(**ask.options)

    def invoke(self, messages: Any, *args: Any, **named: Any) -> AIMessage:
        if args or named or not self._are_the_requests(messages):
            return self.as_given().invoke(messages, *args, **named)
        return wait_for(self._reply(messages, blocking=True), get_config())

    async def ainvoke(self, messages: Any, *args: Any, **named: Any) -> AIMessage:
        if args or named or not self._are_the_requests(messages):
            return await self.as_given().ainvoke(messages, *args, **named)
        return await self._reply(messages, blocking=False)

    async def _reply(self, messages: Sequence[BaseMessage], *, blocking: bool) -> AIMessage:
        return await self.planfold_reply(replace(self.planfold_ask, messages=messages, blocking=blocking))

    def _are_the_requests(self, messages: Any) -> bool:
        """A hook may also ask the model something of its own."""
        request = self.planfold_ask.request
        return messages == [*filter(None, [request.system_message]), *request.messages]
