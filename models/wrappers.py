"""Takes apart LangChain's wrappers around chat models, so that each model is known and gets a request of its own."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from langchain_core.language_models import BaseChatModel
from langchain_core.runnables import RunnableConfig, RunnableWithFallbacks
from langchain_core.runnables.base import RunnableBindingBase
from langchain_core.runnables.config import merge_configs
from langchain_core.runnables.configurable import DynamicRunnable
from langchain_core.runnables.retry import RunnableRetry

from .client import Chat, Client
from .langgraph_compat import configured_model, is_configurable_model

_LONGEST_WAIT = 3600


@dataclass(frozen=True)
class Call:
    client: Client
    config: RunnableConfig


@dataclass(frozen=True)
class Fallbacks:
    routes: list["Route"]
    handled: tuple[type[BaseException], ...]


@dataclass(frozen=True)
class Retries:
    route: "Route"
    policy: RunnableRetry[Any, Any]

    def wait_after(self, error: Exception, attempts: int) -> float | None:
        """Seconds until the next attempt, if there is to be one."""
        policy, wanted = self.policy, self.policy.retry_exception_types
        is_wanted = wanted(error) if callable(wanted) else not wanted or isinstance(error, wanted)
        if not is_wanted or 0 < policy.max_attempt_number <= attempts:
            return None
        if not policy.wait_exponential_jitter:
            return 0
        given = policy.exponential_jitter_params or {}
        wait = given.get("initial", 1) * given.get("exp_base", 2) ** min(attempts - 1, 50)
        return min(wait + random.uniform(0, given.get("jitter", 1)), given.get("max", _LONGEST_WAIT))


Route = Call | Fallbacks | Retries


def route_of(chat: Chat, config: RunnableConfig, bound: dict[str, Any]) -> Route:
    """What a call with this config would try. It may build a provider's client, which blocks."""
    if isinstance(chat, RunnableBindingBase):
        config = merge_configs(chat.config, config)
        config = merge_configs(config, *(make(config) for make in chat.config_factories))
        route = route_of(chat.bound, config, {**chat.kwargs, **bound})
        return Retries(route, chat) if isinstance(chat, RunnableRetry) else route
    if isinstance(chat, RunnableWithFallbacks):
        return Fallbacks([route_of(each, config, bound) for each in chat.runnables], chat.exceptions_to_handle)
    if isinstance(chat, DynamicRunnable):
        chosen, config = chat.prepare(config)
        return route_of(_still_streaming(chosen, chat), config, bound)
    if is_configurable_model(chat):
        return route_of(configured_model(chat, config), config, bound)
    return Call(Client(chat, bound), config)


def _still_streaming(chosen: Chat, default: Chat) -> Chat:
    """LangChain rebuilds a model with every field given, and then takes `streaming`'s default for the user's wish."""
    while isinstance(default, DynamicRunnable):
        default = default.default
    if not isinstance(chosen, BaseChatModel) or not isinstance(default, type(chosen)):
        return chosen
    if chosen.model_fields_set >= type(chosen).model_fields.keys() and "streaming" not in default.model_fields_set:
        chosen.model_fields_set.discard("streaming")
    return chosen


def depends_on_config(chat: Chat) -> bool:
    if isinstance(chat, RunnableBindingBase):
        return depends_on_config(chat.bound)
    if isinstance(chat, RunnableWithFallbacks):
        return any(map(depends_on_config, chat.runnables))
    return isinstance(chat, DynamicRunnable) or is_configurable_model(chat)


def clients_of(route: Route) -> Iterator[Client]:
    """In the order in which they are tried."""
    if isinstance(route, Call):
        yield route.client
    else:
        for inner in route.routes if isinstance(route, Fallbacks) else [route.route]:
            yield from clients_of(inner)
