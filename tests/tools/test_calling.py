import asyncio
import threading
from dataclasses import dataclass
from datetime import date
from decimal import Decimal

import numpy
import pytest
from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool, StructuredTool, Tool, ToolException, tool
from pydantic import BaseModel, ValidationError

from planfold.tools.core.calling import CallContext, call_tool
from planfold.tools.core.errors import ToolError
from tests.tools.helpers import call, spec_of


class Order(BaseModel):
    quantity: int


@dataclass
class Point:
    x: int


def giving(value):
    return StructuredTool.from_function(lambda: value, name="give", description="")


@pytest.mark.parametrize(
    ("returned", "value"),
    [
        (4, 4),
        ("4", "4"),
        (None, None),
        ([], []),
        (Order(quantity=2), {"quantity": 2}),
        ((Point(1), {3}), ({"x": 1}, {3})),
        ({"day": date(2031, 5, 17), "price": Decimal("1.10")}, {"day": date(2031, 5, 17), "price": Decimal("1.10")}),
        ([float("inf"), 1.5], [float("inf"), 1.5]),
        (numpy.array([[1, 2]]), [[1, 2]]),
        ([{"type": "text", "text": "a"}, {"type": "text", "text": "b"}], "a\nb"),
        ([{"type": "text", "text": "a", "author": "b"}], [{"type": "text", "text": "a", "author": "b"}]),
        (ToolMessage("hello", tool_call_id="call-1"), "hello"),
    ],
    ids=lambda value: type(value).__name__,
)
def test_a_result_is_data_of_the_same_type(returned, value):
    assert call(giving(returned)).value == value


def test_a_result_is_a_copy():
    result = call(giving(rows := [{"a": 1}]))
    rows[0]["a"] = 2
    assert result.value == [{"a": 1}]


def test_a_message_with_an_error_is_a_failure():
    returned = ToolMessage("No luck", tool_call_id="1", status="error")
    with pytest.raises(ToolError, match="No luck"):
        call(giving(returned))


def test_arguments_are_validated_and_built():
    def ship(order: Order, on: date):
        return [order.quantity, on.year]

    assert call(ship, order={"quantity": 2}, on="2031-05-17").value == [2, 2031]
    with pytest.raises(ValidationError):
        call(ship, order={"quantity": "many"}, on="2031-05-17")


def test_an_argument_may_be_called_config():
    def deploy(config: str):
        return config

    assert call(deploy, config="blue").value == "blue"


def test_a_tool_of_one_string():
    assert call(Tool("shout", lambda text: text.upper(), ""), tool_input="hi").value == "HI"


def test_an_artifact_stays_beside_the_value():
    @tool(response_format="content_and_artifact")
    def draw():
        """Draw."""
        return 3, b"image"

    result = call(draw)
    assert (result.value, result.artifact) == (3, b"image")


def test_a_subclass_keeps_its_own_state():
    class Counter(BaseTool):
        name: str = "count"
        description: str = ""
        calls: int = 0

        def _run(self):
            self.calls += 1
            return self.calls

    assert [call(counter).value for counter in [Counter()] * 2] == [1, 2]


def test_a_handled_error_still_fails_in_the_handler_s_words():
    def fetch():
        raise ToolError("Busy", retryable=True, retry_after=3)

    handled = StructuredTool.from_function(fetch, description="Fetch.", handle_tool_error=lambda error: f"Oh: {error}")
    with pytest.raises(ToolException, match="Oh: Busy") as caught:
        call(handled)
    assert (caught.value.retryable, caught.value.retry_after) == (True, 3)


@pytest.mark.parametrize("error", [SystemExit(1), StopIteration()])
def test_a_tool_cannot_stop_the_event_loop(error):
    def leave():
        raise error

    with pytest.raises(RuntimeError, match=type(error).__name__):
        call(leave)


def test_more_blocking_calls_run_at_once_than_an_executor_has_threads():
    everyone = threading.Barrier(64)

    def meet():
        return everyone.wait(30)

    async def run():
        spec, context = spec_of(meet), CallContext(config={}, state={}, runtime=None, tools=[])
        return await asyncio.gather(*(call_tool(spec, {}, context, str(number)) for number in range(64)))

    assert sorted(result.value for result in asyncio.run(run())) == list(range(64))
