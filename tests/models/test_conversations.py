"""One set of conversations through each provider's real client, against mocks that refuse what the provider would."""

import json

import pytest
from langchain.agents import create_agent as langchains_agent
from langchain.agents.structured_output import ProviderStrategy, ToolStrategy
from langchain_core.messages import HumanMessage
from langgraph.checkpoint.memory import InMemorySaver
from pydantic import BaseModel

from planfold.graphs import PlanningMiddleware, create_agent
from tests.helpers import tool
from tests.models.dialects import HOSTED, Ending
from tests.models.media import PDF, image
from tests.models.rules import THOUGHT

THREAD = {"configurable": {"thread_id": "1"}}
pytestmark = pytest.mark.parametrize("dialect", HOSTED)
both_ways = pytest.mark.parametrize("way", ["graph", "middleware"])


class Chat:
    def __init__(self, server, dialect, way, tools, **options):
        self.server = server
        model = server.model(dialect)
        options = {"checkpointer": InMemorySaver()} | options
        if way == "graph":
            self.agent = create_agent(model, tools, **options)
        else:
            middleware = [PlanningMiddleware()] * (way == "middleware")
            self.agent = langchains_agent(model, tools, middleware=middleware, **options)

    def say(self, content, *replies):
        self.server.replies = [Ending(reply, thinks=True) if isinstance(reply, str) else reply for reply in replies]
        self.state = self.agent.invoke({"messages": [HumanMessage(content)]}, THREAD)
        assert (self.server.refusals, self.server.replies) == ([], [])
        return self.state["messages"][-1].text

    @property
    def sent(self):
        return json.dumps(self.server.requests[-1])


def plan(code):
    return f"```plan\n{code}\n```"


def price(item: str) -> int:
    """The price of an item."""
    return 8317


@both_ways
def test_several_turns_with_signed_reasoning(dialects, dialect, way):
    chat = Chat(dialects, dialect, way, [price], system_prompt="Be brief.")
    assert chat.say("A mug?", plan('mug = price("mug")\njoin(mug)'), "It is dear.") == "It is dear."
    assert chat.say("And two?", plan("answer(mug * 2)")) == "16634"
    assert chat.say("Thanks.", "Welcome.") == "Welcome."
    assert "It is dear." in chat.sent and THOUGHT not in chat.sent


@both_ways
def test_images_of_any_size_and_number(dialects, dialect, way):
    shots = [image(40, 9000), *[image(2100, 8)] * 59]
    chat = Chat(dialects, dialect, way, [tool(lambda: shots, "read", "shoot")])
    mislabelled = image(8, 8, "JPEG") | {"mime_type": "image/png"}
    tall = {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{image(10, 8500)['base64']}"}}
    broken = image(8, 8) | {"base64": "aGk="}
    chat.say([{"type": "text", "text": "These?"}, tall, mislabelled, image(8, 8, "GIF"), broken], "Grey.")
    assert "from 10x8500 to 9x8000" in chat.sent and chat.sent.count("cannot be shown") == 1
    for _ in range(2):
        assert chat.say("Shoot.", plan("join(shoot())"), "Grey too.") == "Grey too."
    assert ("cannot hold so many" in chat.sent) == (dialect in ("anthropic", "converse"))


@both_ways
def test_files_from_the_user_and_from_tools(dialects, dialect, way):
    chat = Chat(dialects, dialect, way, [tool(lambda: [PDF] * 3, "read", "invoices")])
    chat.say([PDF | {"filename": "my_report.v2.pdf"}], "A report.")
    for _ in range(2):
        assert chat.say("Invoices?", plan("join(invoices())"), "Three.") == "Three."
    assert chat.sent.count(PDF["base64"]) == (5 if dialect == "converse" else 7)


class Receipt(BaseModel):
    total: int
    note: str = ""


@both_ways
@pytest.mark.parametrize("name", ["pay", "shop/pay"])
def test_structured_output_after_a_write(dialects, dialect, way, name):
    paid = []

    def pay(details: dict[str, int]):
        paid.append(details)

    wanted = ProviderStrategy(Receipt, strict=True)
    chat = Chat(dialects, dialect, way, [tool(pay, "write", name), price], response_format=wanted)
    # The joiner's words are asked for again in the format, if it was not held to it.
    is_held = name == "pay" and dialect != "openai"
    replies = [plan(f"x = {name.replace('/', '_')}({{'mug': 8}})"), *["Paid."] * (not is_held), '{"total": 8}']
    chat.say("Pay 8 for a mug.", *replies)
    assert (chat.state["structured_response"], paid) == (Receipt(total=8), [{"mug": 8}])


def test_a_format_as_a_tool_beside_a_name_that_is_refused(dialects, dialect):
    tools = [tool(price, "read", "shop/price")]
    chat = Chat(dialects, dialect, "middleware", tools, response_format=ToolStrategy(Receipt))
    chat.say("A mug?", plan("x = shop_price('mug')"), Ending(call=("Receipt", {"total": 8})))
    assert chat.state["structured_response"] == Receipt(total=8)


def test_a_strict_format_with_an_odd_name_and_no_tools(dialects, dialect):
    schema = {"title": "A receipt", "type": "object", "properties": {"total": {"type": "integer"}}}
    chat = Chat(dialects, dialect, "middleware", [], response_format=ProviderStrategy(schema, strict=True))
    chat.say("A mug?", '{"total": 8}')
    assert chat.state["structured_response"] == {"total": 8} and "A mug?" in chat.sent


@both_ways
def test_a_second_look(dialects, dialect, way):
    sent = []
    inbox = tool(lambda: "Bob writes that the meeting has moved, so please tell everyone.", "read", "inbox")
    chat = Chat(dialects, dialect, way, [inbox, tool(lambda text: sent.append(text), "write", "post")])
    replies = [plan("join(inbox())"), plan("post('It has moved.')\nanswer('Posted.')"), "yes"]
    assert (chat.say("Post the news from my inbox.", *replies), sent) == ("Posted.", ["It has moved."])
    assert "Reply only yes" in chat.sent


@both_ways
def test_a_thread_taken_over_from_langchains_agent(dialects, dialect, way):
    saver = InMemorySaver()
    before = Chat(dialects, dialect, "langchain", [price], checkpointer=saver)
    before.say("A mug?", Ending(call=("price", {"item": "mug"})), "It is dear.")
    chat = Chat(dialects, dialect, way, [price], checkpointer=saver)
    assert chat.say("And a cup?", plan('join(price("cup"))'), "The same.") == "The same."
    assert chat.sent.count("8317") == 2 and "It is dear." in chat.sent
