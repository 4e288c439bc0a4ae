"""A loopback mock of the streaming APIs of OpenAI, Anthropic and Bedrock."""

import base64
import json
import struct
import zlib

from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from tests.models.rules import broken_rule

AWS_STREAM = "application/vnd.amazon.eventstream"


class Providers:
    """Each reply has 1,000 input tokens, of which 600 are read from the cache and 300 written, and 10 of output."""

    def __init__(self):
        self.replies, self.requests, self.url = [], [], ""
        self.tier, self.lifetimes = "default", {}
        handlers = {
            "/v1/chat/completions": self._openai,
            "/v1/messages": self._anthropic,
            "/model/{id}/converse-stream": self._converse,
            "/model/{id}/invoke-with-response-stream": self._invoke,
        }
        self.app = Starlette(
            routes=[Route(path, _strict(handle), methods=["POST"]) for path, handle in handlers.items()]
        )

    async def _reply(self, sent):
        self.requests.append(await sent.json())
        return self.replies.pop(0) if self.replies else "Done."

    async def _openai(self, sent):
        choice = {"index": 0, "delta": {"role": "assistant", "content": await self._reply(sent)}}
        details = {"cached_tokens": 600, "cache_write_tokens": 300}
        usage = {"prompt_tokens": 1000, "completion_tokens": 10, "prompt_tokens_details": details}
        chunks = [{"choices": [choice | {"finish_reason": "stop"}]}, {"choices": [], "usage": usage}]
        text = "".join(f"data: {json.dumps(chunk | {'id': '1', 'service_tier': self.tier})}\n\n" for chunk in chunks)
        return Response(f"{text}data: [DONE]\n\n", media_type="text/event-stream")

    async def _claude_events(self, sent):
        usage = {"input_tokens": 100, "cache_read_input_tokens": 600, "cache_creation_input_tokens": 300}
        message = {"id": "1", "type": "message", "role": "assistant", "model": "claude", "content": []}
        text = {"type": "text_delta", "text": await self._reply(sent)}
        return [
            {"type": "message_start", "message": message | {"usage": usage | {"output_tokens": 1}}},
            {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
            {"type": "content_block_delta", "index": 0, "delta": text},
            {"type": "content_block_stop", "index": 0},
            {"type": "message_delta", "delta": {"stop_reason": "end_turn"}, "usage": usage | {"output_tokens": 10}},
            {"type": "message_stop"},
        ]

    async def _anthropic(self, sent):
        text = "".join(f"event: {e['type']}\ndata: {json.dumps(e)}\n\n" for e in await self._claude_events(sent))
        return Response(text, media_type="text/event-stream")

    async def _invoke(self, sent):
        events = await self._claude_events(sent)
        counts = {"input": 100, "output": 10, "cacheReadInput": 600, "cacheWriteInput": 300}
        events[-1]["amazon-bedrock-invocationMetrics"] = {f"{name}TokenCount": n for name, n in counts.items()}
        frames = [event("chunk", {"bytes": base64.b64encode(json.dumps(e).encode()).decode()}) for e in events]
        return Response(b"".join(frames), media_type=AWS_STREAM)

    async def _converse(self, sent):
        counts = {"input": 100, "output": 10, "total": 1010, "cacheReadInput": 600, "cacheWriteInput": 300}
        details = [{"ttl": ttl, "inputTokens": n} for ttl, n in self.lifetimes.items()]
        usage = {f"{name}Tokens": n for name, n in counts.items()} | {"cacheDetails": details}
        return converse_stream(await self._reply(sent), usage)


def _strict(handle):
    async def checked(sent):
        rule = broken_rule(sent.url.path, await sent.json())
        return failure(400, rule) if rule else await handle(sent)

    return checked


def failure(status, message, code=None):
    """In a form that every provider's client reads."""
    error = {"message": message, "type": code or "error", "code": code or status}
    kind = "ThrottlingException" if status == 429 else "ValidationException"
    return JSONResponse({"error": error, "message": message}, status, {"x-amzn-errortype": kind})


def converse_stream(text, usage):
    frames = [
        event("messageStart", {"role": "assistant"}),
        event("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": text}}),
        event("contentBlockStop", {"contentBlockIndex": 0}),
        event("messageStop", {"stopReason": "end_turn"}),
        event("metadata", {"usage": usage, "metrics": {"latencyMs": 1}}),
    ]
    return Response(b"".join(frames), media_type=AWS_STREAM)


def event(kind, payload, sort="event"):
    """One frame of AWS's event stream."""
    named = {f":{sort}-type": kind, ":content-type": "application/json", ":message-type": sort}
    headers = b"".join(
        bytes([len(k)]) + k.encode() + struct.pack(">BH", 7, len(v)) + v.encode() for k, v in named.items()
    )
    body = json.dumps(payload).encode()
    prelude = struct.pack(">II", 16 + len(headers) + len(body), len(headers))
    frame = prelude + struct.pack(">I", zlib.crc32(prelude)) + headers + body
    return frame + struct.pack(">I", zlib.crc32(frame))


def use_bedrock(monkeypatch, url):
    given = {"ENDPOINT_URL": url, "ACCESS_KEY_ID": "test", "SECRET_ACCESS_KEY": "test", "EC2_METADATA_DISABLED": "true"}
    for name, value in (given | {"REGION": "us-east-1", "DEFAULT_REGION": "us-east-1"}).items():
        monkeypatch.setenv(f"AWS_{name}", value)
