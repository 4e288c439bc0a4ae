"""The real Bedrock client, against a loopback mock of its Converse and InvokeModel APIs."""

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse
from starlette.routing import Route

from planfold.configs import Settings
from planfold.graphs import create_agent
from tests.helpers import request
from tests.models.providers import converse_stream, use_bedrock
from tests.retrieval.helpers import Counting, office
from tests.sources.helpers import serving


@pytest.mark.parametrize("provider", ["bedrock_converse", "bedrock"])
def test_chat_and_embeddings_work_by_name(monkeypatch, provider):
    replies, embedded = ["a = get_weather()\n", "Sunny."], []

    async def converse(sent):
        assert sent.headers["authorization"].startswith("AWS4-HMAC-SHA256")
        return converse_stream(replies.pop(0), {"inputTokens": 50, "outputTokens": 5, "totalTokens": 55})

    async def embed(sent):
        embedded.append(text := (await sent.json())["inputText"])
        return JSONResponse({"embedding": Counting().embed_query(text)})

    routes = [
        Route("/model/{id}/converse-stream", converse, methods=["POST"]),
        Route("/model/{id}/invoke", embed, methods=["POST"]),
    ]
    with serving(Starlette(routes=routes)) as url:
        use_bedrock(monkeypatch, url)
        settings = Settings(embeddings="bedrock:amazon.titan-embed-text-v2:0", max_tools=1)
        agent = create_agent(f"{provider}:us.amazon.nova-pro-v1:0", office(), settings=settings)
        run = agent.invoke(request("weather forecast"))["run"]
    assert (run["answer"], run["tools"], "weather forecast" in embedded) == ("Sunny.", ["get_weather"], True)
    assert (run["usage"]["input_tokens"], run["usage"]["estimated"], run["usage"]["cost"] > 0) == (100, False, True)
