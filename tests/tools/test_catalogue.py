import socket
from dataclasses import dataclass
from typing import Annotated

import pytest
from langchain_core.tools import InjectedToolArg, Tool, tool
from langgraph.types import Command

from planfold.configs import UsageError
from planfold.tools.core.catalogue import Catalogue
from tests.tools.helpers import described, spec_of


@dataclass
class Stock:
    count: int


def stock(item: str, shelf: int = 1) -> Stock:
    """How many are left."""


def test_a_plain_function_is_described_by_its_annotations():
    spec = spec_of(stock)
    assert (spec.name, spec.description, spec.effect, spec.source) == ("stock", "How many are left.", None, "python")
    assert list(spec.aliases) == ["item", "shelf"] and spec.parameters["required"] == ["item"]
    assert spec.returns["properties"]["count"]["type"] == "integer"


def test_a_function_needs_no_docstring_or_annotations():
    def add(a, b): ...

    assert (list(spec_of(add).aliases), spec_of(add).returns) == (["a", "b"], None)


def test_a_tool_of_one_string():
    assert list(spec_of(Tool("shout", str.upper, "Shout.")).aliases) == ["tool_input"]


def test_a_plain_function_declares_its_effect_as_a_tool_does():
    def stock() -> int: ...

    stock.metadata = {"effect": "read"}
    assert Catalogue([stock])[0].effect == "read"


@tool(return_direct=True)
def direct() -> str:
    """Ends the run."""


def look_up() -> Command | str: ...


def test_a_tool_that_returns_a_command_is_known_by_its_annotation():
    assert Catalogue([look_up])[0].updates_state


def needs_user(user: Annotated[str, InjectedToolArg]): ...


def needs_socket(connection: socket.socket): ...


@pytest.mark.parametrize(
    ("tools", "words"),
    [
        ([needs_user], "injected argument 'user'"),
        ([needs_socket], "needs_socket.*JSON"),
        ([{"type": "web_search"}], "'web_search' is a dict"),
        (["servers.json"], r"load_tools\('servers.json'\)"),
        ([Stock], "is a class"),
        ([lambda: 1], "without a name"),
        ([[stock]], "flat list"),
        (direct, "as a list"),
        ([stock, stock], "Two tools are named 'stock'"),
        ([described(metadata={"effect": "reads"})], "'read' or 'write'"),
    ],
)
def test_what_cannot_work_is_refused_at_once(tools, words):
    with pytest.raises(UsageError, match=words):
        Catalogue(tools)
