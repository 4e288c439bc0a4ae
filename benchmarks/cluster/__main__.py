"""python -m benchmarks.cluster [--runs N]. Exits with 1 if the instances do not work together."""

import argparse
import asyncio
import json
import os
import secrets
import subprocess
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import httpx
from langgraph_sdk import get_client

from ..services import free_port, listening, postgres, redis, wait_until
from .model import MARK

_ROOT = Path(__file__).parents[2]
_GRAPH = "llmcompiler"
_UVICORN = [sys.executable, "-m", "uvicorn", "--host", "127.0.0.1", "--port"]


class Cluster:
    def __init__(self, stack: ExitStack) -> None:
        self._stack, self._folder = stack, Path(stack.enter_context(tempfile.TemporaryDirectory()))
        self._token, model_port = secrets.token_urlsafe(), free_port()
        self.urls: list[str] = []
        self.processes: list[subprocess.Popen[bytes]] = []
        stack.enter_context(listening([*_UVICORN, model_port, "benchmarks.cluster.model:app"], model_port, cwd=_ROOT))
        self._environment = os.environ | {
            "DATABASE_URL": stack.enter_context(postgres()),
            "REDIS_URL": stack.enter_context(redis()),
            "REDIS_BROKER_ENABLED": "true",
            "AEGRA_CONFIG": str(_ROOT / "deploy" / "langgraph.json"),
            "AUTH_TYPE": "custom",
            "LOG_LEVEL": "WARNING",
            "LEASE_DURATION_SECONDS": "9",
            "HEARTBEAT_INTERVAL_SECONDS": "3",
            "REAPER_INTERVAL_SECONDS": "2",
            "OPENAI_BASE_URL": f"http://127.0.0.1:{model_port}/v1",
            "OPENAI_API_KEY": "none",
            "PLANFOLD_MODEL": "openai:replayed",
            "PLANFOLD_TOOLS": f"{Path(__file__).with_name('tools.py')},builtin,{_ROOT / 'examples' / 'documents'}",
            "PLANFOLD_INDEX_PATH": str(self._folder / "index"),
            "PLANFOLD_APPROVE_WRITES": "true",
            "PLANFOLD_TOKEN": self._token,
            "CALL_LOG": str(self._folder / "calls.jsonl"),
        }
        build = [sys.executable, "-m", "planfold.cli", "index", "--no-examples"]
        subprocess.run(build, env=self._environment, cwd=self._folder, check=True, capture_output=True)

    def add_instance(self) -> None:
        command = [*_UVICORN, port := free_port(), "aegra_api.main:app"]
        self.processes.append(
            self._stack.enter_context(listening(command, port, env=self._environment, cwd=self._folder))
        )
        self.urls.append(f"http://127.0.0.1:{port}")

    def client(self, number: int) -> Any:
        return get_client(url=self.urls[number], headers={"Authorization": f"Bearer {self._token}"}, api_key=None)

    def calls(self, prefix: str) -> list[dict[str, Any]]:
        log = self._folder / "calls.jsonl"
        rows = map(json.loads, log.read_text(encoding="utf-8").splitlines() if log.exists() else ())
        return [row for row in rows if row["job"].startswith(prefix)]

    def index_bytes(self) -> bytes:
        return (self._folder / "index" / "index.sqlite").read_bytes()


def _input(*lines: str) -> dict[str, Any]:
    return {"messages": [{"role": "user", "content": MARK + "\n".join(lines)}]}


def _report(claim: str, holds: bool) -> bool:
    print(f"{'ok' if holds else 'FAILED':7}{claim}", flush=True)
    return holds


async def throughput(cluster: Cluster, runs: int, label: str) -> bool:
    """Every run is sent to the first instance, and makes three calls of 0.5 s: two at once, then one more."""
    client, slots = cluster.client(0), asyncio.Semaphore(90)

    async def run(job: str) -> bool:
        steps = [f'{name} = look_up("{job}{name}", 0.5)' for name in "ab"]
        async with slots:
            thread = (await client.threads.create())["thread_id"]
            out = await client.runs.wait(thread, _GRAPH, input=_input(*steps, "answer(look_up(a + b, 0.5))"))
        return out["run"]["answer"] == f"{job}a{job}b"

    await asyncio.gather(*(run(f"warm{number}") for number in range(40)))
    started = time.perf_counter()
    right = await asyncio.gather(*(run(f"{label}{number}") for number in range(runs)))
    rate, shares = runs / (time.perf_counter() - started), Counter(call["process"] for call in cluster.calls(label))
    claim = f"{label}: {sum(right)} of {runs} right, {rate:.1f} runs a second, calls by instance {[*shares.values()]}"
    return _report(claim, all(right) and len(shares) == len(cluster.urls))


async def approval(cluster: Cluster) -> bool:
    first, second = cluster.client(0), cluster.client(1)
    thread = (await first.threads.create())["thread_id"]
    await first.runs.wait(thread, _GRAPH, input=_input('a = look_up("order", 0)', "answer(ship(a))"))
    before = [call["tool"] for call in cluster.calls("order")]
    out = await second.runs.wait(thread, _GRAPH, command={"resume": {"decisions": [{"type": "approve"}]}})
    made = (before, [call["tool"] for call in cluster.calls("order")], out["run"]["answer"])
    claim = "a write paused through one instance was approved through the other, and ran once"
    return _report(claim, made == (["look_up"], ["look_up", "ship"], "shipped order"))


async def crash(cluster: Cluster) -> bool:
    client = cluster.client(0)
    thread = (await client.threads.create())["thread_id"]
    plan = ['a = look_up("crash", 0)', 'b = look_up(a + "-slow", 3)', 'answer(attempt(b, "cut off") + "!")']
    run = await client.runs.create(thread, _GRAPH, input=_input(*plan))
    await asyncio.to_thread(wait_until, lambda: cluster.calls("crash-slow"), "the second call")
    victim = [process.pid for process in cluster.processes].index(cluster.calls("crash")[0]["process"])
    cluster.processes[victim].kill()
    out = await cluster.client(1 - victim).runs.join(thread, run["run_id"])
    jobs = Counter(call["job"] for call in cluster.calls("crash"))
    claim = f"a killed instance's run was finished by the other, with no finished call repeated: {dict(jobs)}"
    return _report(claim, out["run"]["status"] == "ok" and jobs["crash"] == 1)


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.cluster", description=__doc__)
    parser.add_argument("--runs", type=int, default=300)
    runs = parser.parse_args().runs
    with ExitStack() as stack:
        cluster = Cluster(stack)
        built = cluster.index_bytes()
        cluster.add_instance()
        status = httpx.post(f"{cluster.urls[0]}/threads", json={}).status_code
        checks = [_report("a request with no token is refused", status == 401)]
        checks.append(asyncio.run(throughput(cluster, runs, "one instance")))
        cluster.add_instance()
        checks.append(asyncio.run(throughput(cluster, runs, "two instances")))
        checks += [asyncio.run(approval(cluster)), asyncio.run(crash(cluster))]
        checks.append(_report("both used the prebuilt index, and added nothing to it", cluster.index_bytes() == built))
    return int(not all(checks))


if __name__ == "__main__":
    sys.exit(main())
