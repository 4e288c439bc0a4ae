"""A loopback mock on which each provider's stream can end well, be refused, break off or carry an error."""

import base64
import json
from dataclasses import dataclass

from starlette.applications import Starlette
from starlette.responses import Response
from starlette.routing import Route

from tests.models.providers import AWS_STREAM, event

BEDROCK_CLAUDE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
MODELS = {
    "openai": ("openai:gpt-6-luna", {}),
    "responses": ("openai:gpt-6-luna", {"use_responses_api": True}),
    "anthropic": ("anthropic:claude-sonnet-4-6", {"max_retries": 0}),
    "converse": (f"bedrock_converse:{BEDROCK_CLAUDE}", {}),
    "invoke": (f"bedrock:{BEDROCK_CLAUDE}", {}),
    "ollama": ("ollama:qwen3", {}),
    "gemini": ("google_genai:gemini-2.5-flash", {"max_retries": 1}),
}


@dataclass
class Ending:
    text: str = ""
    reason: str | None = None  # The provider's own word for why it stopped.
    refusal: str | None = None
    error: str | int | None = None  # The code of an error that is sent in place of the end.
    is_dropped: bool = False


class Dialects:
    def __init__(self):
        self.replies, self.requests, self.url = [], [], ""
        writers = {
            "/v1/chat/completions": _openai,
            "/v1/responses": _responses,
            "/v1/messages": _anthropic,
            "/model/{id}/converse-stream": _converse,
            "/model/{id}/invoke-with-response-stream": _invoke,
            "/api/chat": _ollama,
            "/v1beta/models/{id}": _gemini,
        }
        self.app = Starlette(routes=[Route(path, self._handler(w), methods=["POST"]) for path, w in writers.items()])

    def _handler(self, write):
        async def handle(sent):
            self.requests.append(await sent.json())
            reply = self.replies.pop(0)
            return write(Ending(reply) if isinstance(reply, str) else reply)

        return handle


def _parts(reply, start, error, end):
    return [*start, *([] if reply.is_dropped else [error] if reply.error else end)]


def _sse(parts):
    lines = [(f"event: {part['type']}\n" if "type" in part else "") + f"data: {json.dumps(part)}\n\n" for part in parts]
    return Response("".join(lines), media_type="text/event-stream")


def _openai(reply):
    delta = {"role": "assistant", "content": reply.text, "refusal": reply.refusal}
    end = {"id": "1", "choices": [{"index": 0, "delta": {}, "finish_reason": reply.reason or "stop"}]}
    usage = {"id": "1", "choices": [], "usage": {"prompt_tokens": 100, "completion_tokens": 10}}
    error = {"error": {"message": "It broke", "code": reply.error}}
    return _sse(_parts(reply, [{"id": "1", "choices": [{"index": 0, "delta": delta}]}], error, [end, usage]))


def _responses(reply):
    base = {"id": "resp_1", "object": "response", "created_at": 1, "model": "gpt-6-luna", "output": [], "tools": []}
    base |= {"parallel_tool_calls": True, "tool_choice": "auto"}
    place = {"item_id": "msg_1", "output_index": 0, "content_index": 0}
    start = [
        {"type": "response.created", "response": base | {"status": "in_progress"}},
        {"type": "response.output_text.delta", "delta": reply.text, **place},
        *([{"type": "response.refusal.done", "refusal": reply.refusal, **place}] if reply.refusal else []),
    ]
    failed = base | {"status": "failed", "error": {"code": reply.error, "message": "It broke"}}
    status = "incomplete" if reply.reason else "completed"
    ended = base | {"status": status, "incomplete_details": reply.reason and {"reason": reply.reason}}
    end = {"type": f"response.{status}", "response": ended}
    return _sse(_parts(reply, start, {"type": "response.failed", "response": failed}, [end]))


def _claude(reply):
    usage = {"input_tokens": 100, "output_tokens": 10}
    message = {"id": "1", "type": "message", "role": "assistant", "model": "claude", "content": [], "usage": usage}
    start = [
        {"type": "message_start", "message": message},
        {"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "text_delta", "text": reply.text}},
    ]
    stop = {"stop_reason": reply.reason or "end_turn", "stop_sequence": None}
    end = [
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": usage},
        {"type": "message_stop"},
    ]
    return start, end


def _anthropic(reply):
    start, end = _claude(reply)
    return _sse(_parts(reply, start, {"type": "error", "error": {"type": reply.error, "message": "It broke"}}, end))


def _aws(reply, start, end):
    error = event(str(reply.error), {"message": "It broke"}, "exception")
    return Response(b"".join(_parts(reply, start, error, end)), media_type=AWS_STREAM)


def _invoke(reply):
    def frames(parts):
        return [event("chunk", {"bytes": base64.b64encode(json.dumps(part).encode()).decode()}) for part in parts]

    return _aws(reply, *map(frames, _claude(reply)))


def _converse(reply):
    start = [
        event("messageStart", {"role": "assistant"}),
        event("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"text": reply.text}}),
    ]
    return _aws(reply, start, [event("messageStop", {"stopReason": reply.reason or "end_turn"})])


def _ollama(reply):
    def line(text, **facts):
        return {"model": "qwen3", "message": {"role": "assistant", "content": text}, "done": bool(facts), **facts}

    end = line("", done_reason=reply.reason or "stop", prompt_eval_count=100, eval_count=10)
    parts = _parts(reply, [line(reply.text)], {"error": "It broke"}, [end])
    return Response("".join(f"{json.dumps(part)}\n" for part in parts), media_type="application/x-ndjson")


def _gemini(reply):
    def candidate(text, **facts):
        return {"candidates": [{"content": {"role": "model", "parts": [{"text": text}]}, **facts}]}

    if reply.refusal:
        return _sse([{"promptFeedback": {"blockReason": reply.refusal}}])
    error = {"error": {"code": reply.error, "message": "It broke", "status": "UNAVAILABLE"}}
    return _sse(_parts(reply, [candidate(reply.text)], error, [candidate("", finishReason=reply.reason or "STOP")]))
