from typing import Annotated

import pytest
from langchain_core.tools import InjectedToolArg, StructuredTool, tool
from langgraph.prebuilt import ToolRuntime
from pydantic import BaseModel

from planfold.tools.core.functions import as_tool
from tests.helpers import execute


def search(shelf: str, **where: int) -> list:
    """Search a shelf."""
    return [shelf, where]


@tool
async def label(runtime: ToolRuntime, owner: Annotated[str, InjectedToolArg] = "us", **kwargs) -> list:
    """Label a box."""
    return [owner, bool(runtime.tool_call_id), kwargs]


def total(start: int, /, *args: int, scale: int = 1) -> int:
    """Add up."""
    return (start + sum(args)) * scale


class Page(BaseModel):
    rest: str


def call(text, function):
    return execute(f"x = {text}", [as_tool(function)])


@pytest.mark.parametrize(
    ("function", "text", "result"),
    [
        (search, 'search("a")', ["a", {}]),
        (search, 'search("a", year=1, where={"pages": 2})', ["a", {"year": 1, "pages": 2}]),
        (search, 'search("a", **{"year": "1"})', ["a", {"year": 1}]),
        (label, 'label(colour="red", config=1)', ["us", True, {"colour": "red", "config": 1}]),
        (label, 'label(owner="them")', ["us", True, {}]),
        (total, "total(1, args=[2, 3], scale=2)", 12),
        (total, "total(1)", 1),
        (StructuredTool.from_function(lambda **rest: rest, None, "f", "F.", args_schema=Page), 'f("a")', {"rest": "a"}),
    ],
)
def test_arguments_arrive_as_python_would_pass_them(function, text, result):
    run = call(text, function)
    assert [task["result"] for task in run["tasks"]] == [result], run["error"]


@pytest.mark.parametrize(
    ("function", "text", "words"),
    [
        (search, 'search("a", year="old")', "integer"),
        (search, 'search("a", year=1, where={"year": 2})', "'year' cannot be given inside 'where'"),
        (label, 'label(kwargs={"owner": "them"})', "'owner' cannot be given inside 'kwargs'"),
    ],
)
def test_an_extra_argument_that_does_not_fit_fails_the_call(function, text, words):
    assert words in call(text, function)["tasks"][0]["error"]
