"""Runs the jobs in worker processes, against the server in a process of its own."""

import asyncio
import gc
import json
import multiprocessing
import os
import sys
import warnings
from concurrent.futures import ProcessPoolExecutor, as_completed
from pathlib import Path
from typing import Any

import httpx

from benchmarks.peers.runs import Contestant, Job, record
from benchmarks.peers.server import listen, make_server
from benchmarks.peers.suite import Suite


async def run_jobs(suite: Suite, jobs: list[Job], url: str, out: Path) -> None:
    """Jobs of one system and one catalogue size, one at a time."""
    agents: dict[tuple[str, ...], Contestant] = {}
    async with httpx.AsyncClient(base_url=url, timeout=60, trust_env=False) as server:
        for job in jobs:
            case = suite.cases[job.case]
            if (names := suite.catalogue(case, job.tools)) not in agents:
                agents[names] = Contestant(job.system, [suite.tools[name] for name in names], server)
                await agents[names].run(suite.warm_up)
                gc.collect()
            measured = await agents[names].run(case, job.speed)
            with out.open("a", encoding="utf-8") as file:
                file.write(json.dumps(record(job, measured)) + "\n")


def _work(suite: Suite, jobs: list[Job], url: str, out: Path) -> str:
    warnings.simplefilter("ignore")
    os.environ["PYDANTIC_AI_NO_BANNER"] = "1"
    asyncio.run(run_jobs(suite, jobs, url, out))
    return f"{jobs[0].system}, {jobs[0].tools} tools: {len(jobs)} runs"


def _serve(suite: Suite, listener: Any) -> None:
    make_server(suite.cases | {suite.warm_up.id: suite.warm_up}).run([listener])


def measure(suite: Suite, groups: list[list[Job]], out: Path, workers: int) -> None:
    processes, listener = multiprocessing.get_context("spawn"), listen()
    server = processes.Process(target=_serve, args=(suite, listener), daemon=True)
    server.start()
    url = f"http://127.0.0.1:{listener.getsockname()[1]}"
    try:
        with ProcessPoolExecutor(workers, processes, max_tasks_per_child=1) as pool:
            for done in as_completed([pool.submit(_work, suite, jobs, url, out) for jobs in groups]):
                print(done.result(), file=sys.stderr, flush=True)
    finally:
        server.terminate()
