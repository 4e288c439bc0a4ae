"""The loopback OpenAI-compatible server that plays the perfect model at a set speed, and keeps the accounts."""

import asyncio
import json
import socket
import time
import uuid
from collections.abc import AsyncIterator
from dataclasses import asdict, dataclass, field
from typing import Any

import uvicorn
from starlette.applications import Starlette
from starlette.requests import Request
from starlette.responses import JSONResponse, Response, StreamingResponse
from starlette.routing import Route

from benchmarks.peers.cases import SPEEDS, Case, Speed
from benchmarks.peers.model import PerfectModel, Reply, text_of
from benchmarks.peers.tokens import FRAME, blocks, cacheable_tokens, count, prompt_tokens
from planfold.prompts.instructions import RULES

CHUNK_CHARS = 16


@dataclass
class Exchange:
    """The account of one model call. Times are seconds from the request's arrival."""

    kind: str
    input_tokens: int
    cacheable_tokens: int
    output_tokens: int
    seconds: float
    written: list[tuple[int, float]]
    """Each of the case's calls that the reply makes, and when its text is complete."""
    reads: int | None
    fixed_tokens: int | None
    """For a planner's prompt, the tokens before the tools."""
    late: float = 0
    """How long after its time the reply's end was sent."""


@dataclass
class Agent:
    """One agent's current run, and the prompts that a provider could have cached from its first."""

    model: PerfectModel
    speed: Speed
    first_prompts: list[list[str]]
    prompts: list[list[str]] = field(default_factory=list)
    exchanges: list[Exchange] = field(default_factory=list)

    def respond(self, body: dict[str, Any]) -> tuple[Reply, list[tuple[float, dict[str, Any]]], Exchange]:
        """The reply, its deltas with the time of each, and its account."""
        reply, prompt = self.model.reply(body), blocks(body)
        inputs, outputs = prompt_tokens(prompt), 0
        deltas: list[tuple[float, dict[str, Any]]] = [(self.speed.seconds(inputs, 0), {"role": "assistant"})]
        written = []
        for index, part in enumerate(reply.parts):
            text, start = part.tool or "", outputs + FRAME * bool(part.tool)
            outputs = start + count(text)
            if part.tool:
                call = {"index": index, **_tool_call(part.tool, "")}
                deltas.append((self.speed.seconds(inputs, outputs), {"tool_calls": [call]}))
            for line in part.lines:
                text += line.text
                before, outputs = outputs, start + count(text)
                for at in range(0, len(line.text), CHUNK_CHARS):
                    piece, share = line.text[at : at + CHUNK_CHARS], min(1, (at + CHUNK_CHARS) / len(line.text))
                    arguments = {"tool_calls": [{"index": index, "function": {"arguments": piece}}]}
                    due = self.speed.seconds(inputs, before + (outputs - before) * share)
                    deltas.append((due, arguments if part.tool else {"content": piece}))
                written += [(position, self.speed.seconds(inputs, outputs)) for position in line.calls]
        system = text_of(body["messages"][0])
        exchange = Exchange(
            kind=reply.kind,
            input_tokens=inputs,
            cacheable_tokens=cacheable_tokens(prompt, self.first_prompts + self.prompts),
            output_tokens=outputs,
            seconds=self.speed.seconds(inputs, outputs),
            written=written,
            reads=reply.reads,
            fixed_tokens=count(RULES) if system.startswith(RULES) else None,
        )
        self.prompts.append(prompt)
        self.exchanges.append(exchange)
        return reply, deltas, exchange


def make_app(cases: dict[str, Case]) -> Starlette:
    agents: dict[str, Agent] = {}

    async def start(request: Request) -> Response:
        name, run = request.path_params["agent"], await request.json()
        first_prompts = agents[name].first_prompts or agents[name].prompts if name in agents else []
        model = PerfectModel(cases[run["case"]], run["word_answer"], run["speculation"])
        agents[name] = Agent(model, SPEEDS.get(run["speed"], Speed(0, 0, 0)), first_prompts)
        return JSONResponse({})

    async def account(request: Request) -> Response:
        return JSONResponse([asdict(exchange) for exchange in agents[request.path_params["agent"]].exchanges])

    async def complete(request: Request) -> Response:
        raw = await request.body()
        # The server's own work is done inside the time to the first token, on a thread so that other streams go on.
        arrived, body = time.monotonic(), json.loads(raw)
        reply, deltas, exchange = await asyncio.to_thread(agents[request.path_params["agent"]].respond, body)
        head = {"id": uuid.uuid4().hex, "created": int(time.time()), "model": body["model"]}
        finish = "tool_calls" if reply.parts[0].tool else "stop"
        usage = {"prompt_tokens": exchange.input_tokens, "completion_tokens": exchange.output_tokens}
        usage["total_tokens"] = sum(usage.values())

        async def until(due: float) -> None:
            await asyncio.sleep(arrived + due - time.monotonic())
            exchange.late = max(0, time.monotonic() - arrived - due)

        def event(choices: list[dict[str, Any]], **more: Any) -> str:
            return f"data: {json.dumps({**head, 'object': 'chat.completion.chunk', 'choices': choices, **more})}\n\n"

        async def stream() -> AsyncIterator[str]:
            for due, delta in deltas:
                await until(due)
                yield event([{"index": 0, "delta": delta, "finish_reason": None}])
            last = event([{"index": 0, "delta": {}, "finish_reason": finish}])
            yield last + event([], usage=usage) + "data: [DONE]\n\n"

        if body.get("stream"):
            return StreamingResponse(stream(), media_type="text/event-stream")
        calls = [_tool_call(part.tool, part.text) for part in reply.parts if part.tool]
        message = {"role": "assistant"} | ({"tool_calls": calls} if calls else {"content": reply.parts[0].text})
        await until(exchange.seconds)
        choice = {"index": 0, "message": message, "finish_reason": finish}
        return JSONResponse({**head, "object": "chat.completion", "choices": [choice], "usage": usage})

    return Starlette(
        routes=[
            Route("/{agent}/run", start, methods=["PUT"]),
            Route("/{agent}/run", account, methods=["GET"]),
            Route("/{agent}/v1/chat/completions", complete, methods=["POST"]),
        ]
    )


def listen() -> socket.socket:
    listener = socket.socket(proto=socket.IPPROTO_TCP)  # Named, or asyncio leaves Nagle's algorithm on.
    listener.bind(("127.0.0.1", 0))
    listener.listen(256)
    return listener


def make_server(cases: dict[str, Case]) -> uvicorn.Server:
    return uvicorn.Server(uvicorn.Config(make_app(cases), log_level="warning", timeout_keep_alive=3600))


def _tool_call(name: str, arguments: str) -> dict[str, Any]:
    return {
        "id": f"call_{uuid.uuid4().hex[:12]}",
        "type": "function",
        "function": {"name": name, "arguments": arguments},
    }
