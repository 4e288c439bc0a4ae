"""An OpenAI-compatible model that writes whatever plan follows `Plan this:` in the request."""

import json

from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import Response
from starlette.routing import Route

MARK = "Plan this:\n"


async def _complete(request: Request) -> Response:
    plan = (await request.json())["messages"][-1]["content"].partition(MARK)[2]
    choice = {"index": 0, "delta": {"role": "assistant", "content": plan}, "finish_reason": "stop"}
    chunk = {"id": "1", "object": "chat.completion.chunk", "choices": [choice]}
    return Response(f"data: {json.dumps(chunk)}\n\ndata: [DONE]\n\n", media_type="text/event-stream")


app = Starlette(routes=[Route("/v1/chat/completions", _complete, methods=["POST"])])
