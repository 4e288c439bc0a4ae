"""One timed run of one case on one system, and its record."""

import asyncio
import time
import uuid
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import httpx

from benchmarks.peers.cases import INSTANT, Case, Tool
from benchmarks.peers.systems import SPECULATION_TOOLS, SYSTEMS, World

RECORD_VERSION = 1
TIMEOUT = 900


@dataclass(frozen=True)
class Job:
    system: str
    work: str
    tools: int
    speed: str
    case: str


class Contestant:
    """One system over one catalogue, with its own address on the server. It runs one case at a time."""

    def __init__(self, system: str, tools: list[Tool], server: httpx.AsyncClient) -> None:
        self._system, self._server, self._world, self._name = SYSTEMS[system], server, World(), uuid.uuid4().hex
        self._speculation = len(tools) <= SPECULATION_TOOLS
        self._ask = self._system.build(tools, self._world, str(server.base_url.join(f"/{self._name}/v1")))

    async def run(self, case: Case, speed: str = INSTANT) -> dict[str, Any]:
        setting = {"case": case.id, "speed": speed, "word_answer": self._system.plain is not None}
        setting["speculation"] = self._speculation
        (await self._server.put(f"/{self._name}/run", json=setting)).raise_for_status()
        self._world.begin(case, wait=speed != INSTANT)
        queued, cpu, started = _seconds_queued(), time.process_time(), time.perf_counter()
        try:
            answer = await asyncio.wait_for(self._ask(case.request), TIMEOUT)
        except Exception as error:  # A system that fails has answered wrongly; the other runs go on.
            answer = f"{type(error).__name__}: {error}"
        seconds, cpu, queued = time.perf_counter() - started, time.process_time() - cpu, _seconds_queued() - queued
        exchanges = (await self._server.get(f"/{self._name}/run")).json()
        return {
            "right": answer.strip() == case.answer and self._world.made_the_right_calls(),
            "answer": answer[:500],
            "seconds": seconds,
            "ideal": ideal_seconds(case, exchanges),
            "cpu": cpu,
            "disturbed": max(0, queued) + sum(exchange["late"] for exchange in exchanges),
            "model_calls": len(exchanges),
            "searches": sum(exchange["kind"] == "search" for exchange in exchanges),
            **{key: sum(e[key] for e in exchanges) for key in ("input_tokens", "cacheable_tokens", "output_tokens")},
            "exchanges": exchanges,
        }


def record(job: Job, measured: dict[str, Any]) -> dict[str, Any]:
    return {"version": RECORD_VERSION, **asdict(job), **measured}


def ideal_seconds(case: Case, exchanges: list[dict[str, Any]]) -> float:
    """The same model calls with no overhead, each tool starting once its call is written and its inputs exist."""
    reading = {e["reads"]: e["seconds"] for e in exchanges if e["reads"] is not None}
    now = 0.0
    ended: dict[int, float] = {}
    for exchange in exchanges:
        if exchange["reads"] is not None:
            continue
        for position, written in exchange["written"]:
            call = case.calls[position]
            start = max([now + written, *(ended[earlier] for earlier in call.after)])
            ended[position] = start + call.delay + reading.get(position, 0)
        now = max([now + exchange["seconds"], *ended.values()])
    return now


def _seconds_queued() -> float:
    """How long this process's main thread has waited for a free core, where Linux says."""
    stats = Path("/proc/self/schedstat")
    return int(stats.read_text().split()[1]) / 1e9 if stats.exists() else 0.0
