from typing import Annotated

import pytest
from langchain.tools import InjectedState, InjectedStore, InjectedToolCallId, ToolRuntime
from langchain_core.runnables import RunnableConfig
from langgraph.runtime import Runtime
from langgraph.store.base import BaseStore
from langgraph.store.memory import InMemoryStore

from planfold.tools.core.calling import CallContext
from planfold.tools.core.errors import ToolError
from tests.tools.helpers import call, spec_of

STORE = InMemoryStore()
CONTEXT = CallContext({"configurable": {"shop": "north"}}, {"user": "u1"}, Runtime(context="gold", store=STORE), [])


def everything(
    item: str,
    runtime: ToolRuntime[str, dict],
    state: Annotated[dict, InjectedState],
    user: Annotated[str, InjectedState("user")],
    store: Annotated[BaseStore, InjectedStore()],
    call_id: Annotated[str, InjectedToolCallId],
    config: RunnableConfig,
):
    assert store is runtime.store is STORE and call_id == runtime.tool_call_id
    return [item, runtime.context, state, user, call_id, config["configurable"]["shop"]]


def test_injected_arguments_are_hidden_and_supplied():
    assert list(spec_of(everything).aliases) == ["item"]
    assert call(everything, CONTEXT, item="mug").value == ["mug", "gold", {"user": "u1"}, "u1", "call-1", "north"]


def test_a_call_cannot_set_an_injected_argument():
    assert call(everything, CONTEXT, item="mug", user="admin").value[3] == "u1"


def optional_key(user: Annotated[str, InjectedState("user")] = "nobody"):
    return user


def needs_key(user: Annotated[str, InjectedState("user")]): ...


def needs_store(store: Annotated[BaseStore, InjectedStore()]): ...


def test_a_missing_state_key_leaves_the_default():
    assert call(optional_key).value == "nobody"
    assert call(optional_key, user="admin").value == "nobody"


@pytest.mark.parametrize(("function", "words"), [(needs_key, "'user' from the graph's state"), (needs_store, "store=")])
def test_what_is_missing_is_named(function, words):
    with pytest.raises(ToolError, match=words):
        call(function)
