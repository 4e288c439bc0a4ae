"""A loopback mock on which each provider's stream can end well, be refused, break off or carry an error.

It refuses a request that breaks one of the provider's rules.
"""

import base64
import json
from dataclasses import dataclass

from starlette.applications import Starlette
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

from planfold.configs import Settings
from planfold.models import load_model
from tests.models import whole_replies
from tests.models.providers import AWS_STREAM, event, failure
from tests.models.rules import SIGNATURE, THOUGHT, broken_rule

BEDROCK_CLAUDE = "us.anthropic.claude-sonnet-4-5-20250929-v1:0"
MODELS = {
    "openai": ("openai:gpt-6-luna", {}),
    "responses": ("openai:gpt-6-luna", {"use_responses_api": True}),
    "anthropic": ("anthropic:claude-sonnet-4-6", {}),
    "converse": (f"bedrock_converse:{BEDROCK_CLAUDE}", {}),
    "invoke": (f"bedrock:{BEDROCK_CLAUDE}", {}),
    "ollama": ("ollama:qwen3", {}),
    "gemini": ("google_genai:gemini-3.5-flash", {}),
}
HOSTED = ["openai", "responses", "anthropic", "gemini", "converse"]


@dataclass
class Ending:
    text: str = ""
    reason: str | None = None  # The provider's own word for why it stopped.
    refusal: str | None = None
    error: str | int | None = None  # The code of an error that is sent in place of the end.
    is_dropped: bool = False
    thinks: bool = False  # In a stream. A whole reply always has its reasoning.
    call: tuple[str, dict] | None = None  # Only in a whole reply.
    blocks: list | tuple = ()  # Anthropic's, after the text of a whole reply.
    counts: tuple[int, int] | None = None  # Gemini's input tokens in its first and last chunks.


@dataclass
class Failure:
    status: int
    message: str
    code: str | None = None


class Dialects:
    def __init__(self):
        self.replies, self.requests, self.url = [], [], ""
        self.refusals, self._models = [], {}
        writers = {
            "/v1/chat/completions": (_openai, whole_replies.openai),
            "/v1/responses": (_responses, whole_replies.responses),
            "/v1/messages": (_anthropic, whole_replies.anthropic),
            "/model/{id}/converse-stream": (_converse, None),
            "/model/{id}/converse": (None, whole_replies.converse),
            "/model/{id}/invoke-with-response-stream": (_invoke, None),
            "/api/chat": (_ollama, None),
            "/v1beta/models/{id}:streamGenerateContent": (_gemini, None),
            "/v1beta/models/{id}:generateContent": (None, whole_replies.gemini),
        }
        self.app = Starlette(routes=[Route(path, self._handler(*w), methods=["POST"]) for path, w in writers.items()])

    def named(self, dialect):
        name, options = MODELS[dialect]
        return name, options | ({"base_url": self.url} if dialect == "gemini" else {})

    def model(self, dialect):
        """Made once, since that takes longer than a conversation."""
        if dialect not in self._models:
            name, options = self.named(dialect)
            self._models[dialect] = load_model(name, Settings(model_options=options))
        return self._models[dialect]

    def _handler(self, stream, whole):
        async def handle(sent):
            self.requests.append(body := await sent.json())
            if rule := broken_rule(sent.url.path, body):
                self.refusals.append(rule)
                return failure(400, rule)
            reply = self.replies.pop(0)
            if isinstance(reply, Failure):
                return failure(reply.status, reply.message, reply.code)
            reply = Ending(reply) if isinstance(reply, str) else reply
            return stream(reply) if body.get("stream") or not whole else JSONResponse(whole(reply))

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
    thinking = [
        {"type": "content_block_start", "index": 0, "content_block": {"type": "thinking", "thinking": ""}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "thinking_delta", "thinking": THOUGHT}},
        {"type": "content_block_delta", "index": 0, "delta": {"type": "signature_delta", "signature": SIGNATURE}},
        {"type": "content_block_stop", "index": 0},
    ]
    index = int(reply.thinks)
    start = [
        {"type": "message_start", "message": message},
        *thinking * reply.thinks,
        {"type": "content_block_start", "index": index, "content_block": {"type": "text", "text": ""}},
        {"type": "content_block_delta", "index": index, "delta": {"type": "text_delta", "text": reply.text}},
    ]
    stop = {"stop_reason": reply.reason or "end_turn", "stop_sequence": None}
    end = [
        {"type": "content_block_stop", "index": index},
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
    thinking = [{"text": THOUGHT}, {"signature": SIGNATURE}] * reply.thinks
    start = [
        event("messageStart", {"role": "assistant"}),
        *(event("contentBlockDelta", {"contentBlockIndex": 0, "delta": {"reasoningContent": one}}) for one in thinking),
        event("contentBlockDelta", {"contentBlockIndex": int(reply.thinks), "delta": {"text": reply.text}}),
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
    first, last = candidate(reply.text), candidate("", finishReason=reply.reason or "STOP")
    if reply.thinks:
        first["candidates"][0]["content"]["parts"].insert(0, {"text": THOUGHT, "thought": True})
        last["candidates"][0]["content"]["parts"][0]["thoughtSignature"] = SIGNATURE
    if reply.counts:
        first["usageMetadata"] = {"promptTokenCount": reply.counts[0], "candidatesTokenCount": 4}
        last["usageMetadata"] = {"promptTokenCount": reply.counts[1], "candidatesTokenCount": 10}
    return _sse(_parts(reply, [first], error, [last]))
