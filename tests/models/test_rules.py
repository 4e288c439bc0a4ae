"""The mocks do refuse: the bare clients, sent what Planfold would have fitted first."""

import pytest
from langchain_core.messages import AIMessage, HumanMessage

from tests.helpers import tool
from tests.models.dialects import HOSTED
from tests.models.media import PDF, image


def refusal(server, chat, messages):
    with pytest.raises(Exception, match=r"400|ValidationException"):
        chat.invoke(messages)
    return server.refusals[0]


@pytest.mark.parametrize(
    ("dialect", "blocks", "rule"),
    [
        ("anthropic", [image(4, 8001)], "too many pixels"),
        ("anthropic", [image(4, 2001)] * 21, "too many pixels"),
        ("converse", [image(4, 4)] * 21, "too many images"),
        ("converse", [PDF | {"name": "a.pdf"}], "the name a.pdf"),
        ("converse", [PDF | {"name": "a"}] * 2, "one name"),
        ("gemini", [image(4, 4, "GIF")], "image/gif"),
        ("openai", [image(4, 4) | {"base64": "aGk="}], "cannot be read"),
    ],
)
def test_media(dialects, dialect, blocks, rule):
    assert rule in refusal(dialects, dialects.model(dialect), [HumanMessage(["See.", *blocks])])


@pytest.mark.parametrize("dialect", HOSTED)
def test_a_tools_name(dialects, dialect):
    chat = dialects.model(dialect).bind_tools([tool(lambda: 1, name="shop/pay")])
    assert "shop/pay" in refusal(dialects, chat, "Pay.")


def test_changed_reasoning(dialects):
    reply = AIMessage([{"type": "thinking", "thinking": "Other.", "signature": "x"}, {"type": "text", "text": "Hi."}])
    assert "thinking" in refusal(dialects, dialects.model("anthropic"), ["Hi.", reply, "Again."])
