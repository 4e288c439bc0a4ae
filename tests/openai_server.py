"""An OpenAI-compatible server for loopback, which plays a script of replies and faults."""

import asyncio
import json
from dataclasses import dataclass, field

from starlette.applications import Starlette
from starlette.responses import JSONResponse, StreamingResponse
from starlette.routing import Route

USAGE = {"prompt_tokens": 100, "completion_tokens": 10, "prompt_tokens_details": {"cached_tokens": 40}}


@dataclass
class Text:
    text: str
    finish: str | None = "stop"
    usage: str | None = "last"  # Or "running", for totals on every chunk.
    stall: float = 0


@dataclass
class Refusal:
    status: int
    message: str = "refused"
    headers: dict = field(default_factory=dict)


class OpenAIServer:
    def __init__(self):
        self.replies, self.requests = [], []
        self.app = Starlette(routes=[Route("/v1/chat/completions", self._complete, methods=["POST"])])

    def prompt(self, number):
        return "\n".join(message["content"] for message in self.requests[number]["messages"])

    async def _complete(self, request):
        self.requests.append(await request.json())
        reply = self.replies(self.prompt(-1)) if callable(self.replies) else self.replies.pop(0)
        if isinstance(reply, Refusal):
            return JSONResponse({"error": {"message": reply.message}}, reply.status, reply.headers)
        if not self.requests[-1].get("stream"):
            choice = {"index": 0, "message": {"role": "assistant", "content": reply}, "finish_reason": "stop"}
            usage = USAGE | {"total_tokens": 110}
            return JSONResponse({"id": "1", "object": "chat.completion", "choices": [choice], "usage": usage})
        return StreamingResponse(
            _stream(Text(reply) if isinstance(reply, str) else reply), 200, None, "text/event-stream"
        )


async def _stream(reply):
    def event(choices, with_usage):
        usage = {"usage": USAGE | {"total_tokens": 110}} if with_usage else {}
        return f"data: {json.dumps({'id': '1', 'object': 'chat.completion.chunk', 'choices': choices, **usage})}\n\n"

    await asyncio.sleep(reply.stall)
    for start in range(0, len(reply.text), 7):
        delta = {"role": "assistant", "content": reply.text[start : start + 7]}
        yield event([{"index": 0, "delta": delta}], reply.usage == "running")
    if reply.finish:
        yield event([{"index": 0, "delta": {}, "finish_reason": reply.finish}], False)
        yield event([], reply.usage) + "data: [DONE]\n\n"
