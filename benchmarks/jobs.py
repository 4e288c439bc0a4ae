"""python -m benchmarks.jobs: time, memory and crashes of a job over many rows, on SQLite. See docs/jobs.md.

Each row is a read, an `llm()` choice and a write. The model is scripted, and every call sleeps.
"""

import argparse
import asyncio
import json
import math
import random
import resource
import subprocess
import sys
import tempfile
import time
from collections import Counter, deque
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver
from langgraph.types import Command

from benchmarks.markdown import table
from planfold.configs import Settings
from planfold.graphs import create_agent
from planfold.models import ScriptedModel

PLAN = """
def settle(id):
    ticket = get_ticket(id)
    if llm(f"What does this ask for? {{ticket['text']}}", type=["refund", "other"]) == "refund":
        return refund(id, ticket["cents"])

answer(len(each(range({rows}), settle, key=lambda id: id)))
"""
THREAD: Any = {"configurable": {"thread_id": "1"}}
CALLS_IN_A_ROW = 3


class TooManyRequestsError(Exception):
    status_code = 429
    retry_after = 1


class Shop:
    def __init__(self, folder: Path, seconds: float, rate: int | None) -> None:
        self.refusals = 0
        self._ledger = (folder / "refunds").open("a", buffering=1)
        self._seconds = seconds
        self._rate = rate
        self._accepted: deque[float] = deque(maxlen=rate)

    def tools(self) -> list[Any]:
        async def get_ticket(id: int) -> dict[str, Any]:
            """Get a ticket."""
            await asyncio.sleep(self._seconds)
            return {"id": id, "text": "The lamp came broken, so please send my money back.", "cents": 100 + id}

        async def refund(id: int, cents: int) -> str:
            """Refund a ticket."""
            self._admit()
            await asyncio.sleep(self._seconds / 2)
            print(id, file=self._ledger)
            await asyncio.sleep(self._seconds / 2)
            return "refunded"

        get_ticket.metadata = {"effect": "read"}  # type: ignore[attr-defined]
        return [get_ticket, refund]

    def _admit(self) -> None:
        now = time.monotonic()
        if self._rate and len(self._accepted) == self._rate and self._accepted[0] > now - 1:
            self.refusals += 1
            raise TooManyRequestsError
        self._accepted.append(now)


async def work(args: argparse.Namespace) -> dict[str, Any]:
    """Begins the job in the folder, or goes on with it."""
    shop = Shop(args.folder, args.seconds, args.rate)
    model = ScriptedModel(lambda prompt: [args.seconds, "refund"])
    settings = Settings(approve_writes=args.approve)
    async with AsyncSqliteSaver.from_conn_string(str(args.folder / "runs.sqlite")) as saver:
        agent = create_agent(model, shop.tools(), settings=settings, checkpointer=saver)
        state = await agent.aget_state(THREAD)
        given = None if state.values.get("progress") else {"messages": [], "saved_plan": PLAN.format(rows=args.rows[0])}
        print("ready", flush=True)
        began = time.perf_counter()
        out = await agent.ainvoke(given, THREAD)
        pauses = 0
        while paused := out.get("__interrupt__"):
            pauses += 1
            out = await agent.ainvoke(Command(resume={"rows": dict.fromkeys(paused[0].value["rows"], True)}), THREAD)
        seconds = time.perf_counter() - began
    return {
        "seconds": seconds,
        "megabytes": resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3),
        "stored": (args.folder / "runs.sqlite").stat().st_size / 1e6,
        "pauses": pauses,
        "refusals": shop.refusals,
        "statuses": {str(row["key"]): row["status"] for row in out["run"]["rows"]},
    }


def worker(folder: str, rows: int, *options: object) -> subprocess.Popen[str]:
    command = [sys.executable, "-m", "benchmarks.jobs", "work", "--folder", folder, "--rows", rows, *options]
    process = subprocess.Popen([str(part) for part in command], stdout=subprocess.PIPE, text=True)
    assert process.stdout and process.stdout.readline() == "ready\n"
    return process


def finished(folder: str, rows: int, *options: object) -> dict[str, Any]:
    return json.loads(worker(folder, rows, *options).communicate()[0])


def timed(args: argparse.Namespace) -> str:
    lines = []
    for rows in args.rows:
        ideal = math.ceil(rows * CALLS_IN_A_ROW / Settings().max_concurrency) * args.seconds
        for options in ([], ["--approve"]):
            with tempfile.TemporaryDirectory() as folder:
                one = finished(folder, rows, "--seconds", args.seconds, *options)
            done = Counter(one["statuses"].values())["done"]
            times = [f"{one['seconds']:.1f}", f"{one['seconds'] / ideal:.2f}x"]
            lines.append(
                [f"{rows:,}", one["pauses"], f"{done:,}", *times, round(one["megabytes"]), round(one["stored"])]
            )
    return table(["Rows", "Pauses", "Done", "Seconds", "Over the ideal", "Peak memory, MB", "Stored, MB"], lines)


def paced(args: argparse.Namespace) -> str:
    rate = args.rate or 50
    with tempfile.TemporaryDirectory() as folder:
        one = finished(folder, args.rows[0], "--seconds", args.seconds, "--rate", rate)
    done = Counter(one["statuses"].values())["done"]
    return f"At {rate} writes a second: {done:,} rows done, {one['refusals']} refusals, {one['seconds']:.1f} s."


def killed(args: argparse.Namespace) -> str:
    """Each job is killed at several random moments, and then left to finish."""
    chance = random.Random(0)
    rows = args.rows[0]
    found = Counter[str]()
    while found["kills"] < args.kills:
        options = ["--seconds", args.seconds, *["--approve"] * (found["jobs"] % 2)]
        with tempfile.TemporaryDirectory() as folder:
            for _ in range(min(5, args.kills - found["kills"])):
                with worker(folder, rows, *options) as process:
                    time.sleep(chance.uniform(0, rows * args.seconds / 40))
                    found["kills"] += process.poll() is None
                    process.kill()
            statuses = finished(folder, rows, *options)["statuses"]
            made = Counter((Path(folder) / "refunds").read_text().split())
        found["jobs"] += 1
        found["made twice"] += sum(count > 1 for count in made.values())
        found["unknown, and reported so"] += sum(status == "unknown" for status in statuses.values())
        is_told = [
            statuses.get(str(id)) == "unknown" or (statuses.get(str(id)), made[str(id)]) == ("done", 1)
            for id in range(rows)
        ]
        found["lost in silence"] += is_told.count(False)
    return ", ".join(f"{what}: {count:,}" for what, count in found.items())


def main(arguments: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.jobs", description="Measure a job over many rows.")
    parser.add_argument("measure", choices=("time", "rate", "kill", "work"), help="`work` is one process of the others")
    parser.add_argument("--rows", type=int, nargs="+", default=[1000, 10_000])
    parser.add_argument("--seconds", type=float, default=0.1, help="that each call takes")
    parser.add_argument("--rate", type=int, help="writes a second that the shop accepts")
    parser.add_argument("--kills", type=int, default=100)
    parser.add_argument("--approve", action="store_true", help="for `work`: hold the writes, and approve every row")
    parser.add_argument("--folder", type=Path, help="for `work`")
    args = parser.parse_args(arguments)
    if args.measure == "work":
        print(json.dumps(asyncio.run(work(args))))
    else:
        print({"time": timed, "rate": paced, "kill": killed}[args.measure](args))
    return 0


if __name__ == "__main__":
    sys.exit(main())
