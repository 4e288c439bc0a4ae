"""The real Bedrock client, against a loopback mock of its Converse and InvokeModel APIs."""

import json
import struct
import zlib

import pytest
from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from planfold.configs import Settings
from planfold.graphs import create_agent
from tests.helpers import request
from tests.retrieval.helpers import Counting, office
from tests.sources.helpers import serving


def event(kind, payload):
    """One frame of AWS's event stream."""
    named = {":event-type": kind, ":content-type": "application/json", ":message-type": "event"}
    headers = b"".join(
        bytes([len(k)]) + k.encode() + struct.pack(">BH", 7, len(v)) + v.encode() for k, v in named.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
    return frame + struct.pack(">I", zlib.crc32(frame))


@pytest.mark.parametrize("provider", ["bedrock_converse", "bedrock"])
def test_chat_and_embeddings_work_by_name(monkeypatch, provider):
    replies, embedded = ["a = get_weather()\n", "Sunny."], []

    async def converse(sent):
        assert sent.headers["authorization"].startswith("AWS4-HMAC-SHA256")
        usage = {"inputTokens": 50, "outputTokens": 5, "totalTokens": 55}
        frames = [
            event("messageStart", {"role": "assistant"}),
            event("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": replies.pop(0)}}),
            event("contentBlockStop", {"contentBlockIndex": 0}),
            event("messageStop", {"stopReason": "end_turn"}),
            event("metadata", {"usage": usage, "metrics": {"latencyMs": 1}}),
        ]
        return Response(b"".join(frames), media_type="application/vnd.amazon.eventstream")

    async def embed(sent):
        embedded.append(text := (await sent.json())["inputText"])
        return JSONResponse({"embedding": Counting().embed_query(text)})

    routes = [
        Route("/model/{id}/converse-stream", converse, methods=["POST"]),
        Route("/model/{id}/invoke", embed, methods=["POST"]),
    ]
    with serving(Starlette(routes=routes)) as url:
        given = {
            "ENDPOINT_URL": url,
            "ACCESS_KEY_ID": "test",
            "SECRET_ACCESS_KEY": "test",
            "EC2_METADATA_DISABLED": "true",
        }
        for name, value in (given | {"REGION": "us-east-1", "DEFAULT_REGION": "us-east-1"}).items():
            monkeypatch.setenv(f"AWS_{name}", value)
        settings = Settings(embeddings="bedrock:amazon.titan-embed-text-v2:0", max_tools=1)
        agent = create_agent(f"{provider}:us.amazon.nova-pro-v1:0", office(), settings=settings)
        run = agent.invoke(request("weather forecast"))["run"]
    assert (run["answer"], run["tools"], "weather forecast" in embedded) == ("Sunny.", ["get_weather"], True)
    assert (run["usage"]["input_tokens"], run["usage"]["estimated"], run["usage"]["cost"] > 0) == (100, False, True)
