"""The scheduler's time, CPU and memory beside create_agent's, on replayed plans: python -m benchmarks.scheduler"""

import argparse
import asyncio
import gc
import statistics
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from itertools import count
from pathlib import Path
from typing import Any

from langchain import agents
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langchain_core.tools import StructuredTool, tool
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from planfold.configs import Settings
from planfold.graphs import create_agent
from planfold.models import ScriptedModel
from planfold.prompts.observations import RESULTS

from .markdown import table

_REQUEST = {"messages": [("user", "Do the job.")]}
_threads = count()


@dataclass(frozen=True)
class Job:
    calls: list[tuple[float, tuple[int, ...]]]
    """Each call's seconds, and the calls that it needs."""
    writing: float = 0
    """Seconds that the model takes to write one call."""
    tool: str = "look_up"

    @property
    def ideal(self) -> float:
        ends: list[float] = []
        for number, (seconds, needs) in enumerate(self.calls, 1):
            ends.append(max([number * self.writing, *(ends[need] for need in needs)]) + seconds)
        return max(ends)


JOBS = {
    "Uneven graph of 6, streamed": Job(
        [(1, ()), (0.2, ()), (0.4, (1,)), (0.4, (2,)), (0.2, (0,)), (0.1, (3, 4))], 0.05
    ),
    "Fan-out of 50, streamed": Job([(1, ())] * 50, 0.01),
    "Chain of 10, streamed": Job([(0.15, (n - 1,) if n else ()) for n in range(10)], 0.05),
    "64 blocking tools of 0.2 s": Job([(0.2, ())] * 64, tool="look_up_blocking"),
}


@tool
async def look_up(number: int, seconds: float, after: list[int]) -> int:
    """The number."""
    await asyncio.sleep(seconds)
    return number


@tool
def look_up_blocking(number: int, seconds: float, after: list[int]) -> int:
    """The number."""
    time.sleep(seconds)
    return number


look_up.metadata = {"effect": "read"}
look_up_blocking.metadata = {"effect": "read"}


class _TurnByTurn(BaseChatModel):
    """Makes every call that is ready, in parallel, as a perfect model would."""

    job: Job

    @property
    def _llm_type(self) -> str:
        return "turn-by-turn"

    def bind_tools(self, tools: Any, **options: Any) -> Any:
        return self

    def _generate(self, messages: Any, stop: Any = None, run_manager: Any = None, **options: Any) -> ChatResult:
        done = {int(message.tool_call_id) for message in messages if message.type == "tool"}
        calls = [
            {"id": str(n), "name": self.job.tool, "args": {"number": n, "seconds": seconds, "after": list(needs)}}
            for n, (seconds, needs) in enumerate(self.job.calls)
            if n not in done and done.issuperset(needs)
        ]
        time.sleep(self.job.writing * len(calls))
        return ChatResult(generations=[ChatGeneration(message=AIMessage("Done." * (not calls), tool_calls=calls))])


def langchain(job: Job, saver: Any = None) -> Any:
    return agents.create_agent(_TurnByTurn(job=job), [look_up, look_up_blocking], checkpointer=saver)


def planfold(job: Job, saver: Any = None) -> Any:
    lines = [
        f"r{n} = {job.tool}({n}, {seconds}, [{', '.join(f'r{need}' for need in needs)}])\n"
        for n, (seconds, needs) in enumerate(job.calls)
    ]
    plan = [piece for line in lines for piece in (job.writing, line)]
    if not job.writing:  # As a model writes a fan-out.
        plan = f"r = [{job.tool}(n, {job.calls[0][0]}, []) for n in range({len(lines)})]\n"
    model = ScriptedModel(lambda prompt: plan if RESULTS not in prompt else "Done.")
    return create_agent(model, [look_up, look_up_blocking], checkpointer=saver)


async def _run(agent: Any, job: Job) -> None:
    config: dict[str, Any] = {"configurable": {"thread_id": next(_threads)}}
    if job.tool == "look_up_blocking":  # LangGraph runs blocking tools in the loop's pool, which is small by default.
        asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(len(job.calls)))
        config["max_concurrency"] = len(job.calls)
    out = await agent.ainvoke(_REQUEST, config)
    results = out["run"]["tasks"] if "run" in out else [vars(m) for m in out["messages"] if m.type == "tool"]
    if sum(result["status"] in ("ok", "success") for result in results) != len(job.calls):
        raise RuntimeError(f"Some calls failed: {results[:3]}")


async def measure(build: Callable[..., Any], job: Job, saver: Any = None, repeats: int = 5) -> tuple[float, float]:
    """The least seconds, and the least CPU seconds."""
    agent, runs = build(job, saver), []
    for _ in range(repeats):
        gc.collect()
        started, cpu = time.perf_counter(), time.process_time()
        await _run(agent, job)
        runs.append((time.perf_counter() - started, time.process_time() - cpu))
    return min(run[0] for run in runs), min(run[1] for run in runs)


async def shapes() -> str:
    rows = []
    for name, job in JOBS.items():
        times = [(await measure(build, job, repeats=3))[0] for build in (planfold, langchain)]
        rows.append([name, f"{job.ideal:.2f}", *(f"{seconds:.2f} ({seconds / job.ideal:.2f}x)" for seconds in times)])
    return table(["Work", "Ideal, s", "Planfold, s", "`create_agent`, s"], rows)


async def costs(sizes: list[int]) -> str:
    rows = []
    for size in sizes:
        job, repeats = Job([(0, ())] * size), 5 if size <= 1000 else 2
        _, cpu = await measure(planfold, job, repeats=repeats)
        with tempfile.TemporaryDirectory() as folder:
            async with AsyncSqliteSaver.from_conn_string(str(Path(folder) / "runs.sqlite")) as saver:
                _, durable = await measure(planfold, job, saver, repeats)
        peer = f"{1000 * (await measure(langchain, job, repeats=2))[1] / size:.2f}" if size <= 1000 else "not run"
        tracemalloc.start()
        await _run(planfold(job), job)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        rows.append([f"{size:,}", *(f"{1000 * s / size:.2f}" for s in (cpu, durable)), peer, f"{peak / 1e6:.1f}"])
    header = ["Tasks", "Planfold, CPU ms a task", "With SQLite", "`create_agent`", "Planfold's peak memory, MB"]
    return table(header, rows)


async def _cpu_of(agent: Any, job: Job, runs: int) -> float:
    gc.collect()
    started = time.process_time()
    await asyncio.gather(*(_run(agent, job) for _ in range(runs)))
    return time.process_time() - started


async def ratios() -> str:
    """The mean of three, so that the first run of the process counts. By turns, so that both meet the same machine."""
    rows = []
    for name, job, runs in (
        ("200 calls", Job([(0, ())] * 200), 1),
        ("1,000 calls", Job([(0, ())] * 1000), 1),
        ("300 runs at once, of 3 calls", Job([(0.1, ())] * 3), 300),
    ):
        built = [planfold(job), langchain(job)]
        rounds = [[await _cpu_of(agent, job, runs) for agent in built] for _ in range(3)]
        ours, theirs = map(statistics.mean, zip(*rounds, strict=True))
        rows.append([name, f"{ours:.2f}", f"{theirs:.2f}", f"{ours / theirs:.2f}x"])
    return table(["Work", "Planfold, CPU s", "`create_agent`", "Ratio"], rows)


async def _timed(plan: str, tools: list[Any], saver: Any = None, **settings: Any) -> tuple[float, float, Any]:
    """Seconds, the event loop's longest stall, and the run record."""
    model = ScriptedModel([plan, "Done."])
    agent, stall = create_agent(model, tools, settings=Settings(max_repairs=0, **settings), checkpointer=saver), 0.0
    started = time.perf_counter()
    running = asyncio.create_task(agent.ainvoke(_REQUEST, {"configurable": {"thread_id": next(_threads)}}))
    while not running.done():
        tick = time.perf_counter()
        await asyncio.wait([running], timeout=0.01)
        stall = max(stall, time.perf_counter() - tick)
    return time.perf_counter() - started, stall, running.result()["run"]


async def programs(sizes: list[int]) -> str:
    waves = "for n in range(200):\n  r = look_up(n, 2, [])\n  if r % 2 == 0:\n    look_up(1000 + r, 2, [])\nanswer(1)"
    seconds, _, run = await _timed(waves, [look_up], max_concurrency=200)
    rows = [[f"A loop of {len(run['tasks'])} reads of 2 s, in two waves", f"{seconds:.2f} s ({seconds / 4:.2f}x)"]]
    for size in sizes:
        chain = f"x = 0\nfor n in range({size}):\n  x = look_up(x + 1, 0, [])\nanswer(x)"
        seconds, _, _ = await _timed(chain, [look_up])
        tracemalloc.start()
        await _timed(chain, [look_up])
        rows.append(
            [f"A chain of {size:,} calls", f"{seconds:.1f} s, {tracemalloc.get_traced_memory()[1] / 1e6:.1f} MB"]
        )
        tracemalloc.stop()
    seconds, _, run = await _timed("r = [look_up(n, 0, []) for n in range(100_000)]", [look_up])
    rows.append(["A fan-out past `max_tasks`", f"{run['status']} in {seconds:.1f} s"])
    records = [{"id": n, "name": f"person number {n}", "amount": n / 2, "note": "words " * 6} for n in range(470_000)]
    for name, value in (("rows", records), ("text", "Lorem ipsum. " * 3_850_000)):
        dump = StructuredTool.from_function(lambda value=value: value, name="dump", description="", args_schema={})
        seconds, stall, _ = await _timed("a = dump()\njoin(a)", [dump], saver := InMemorySaver())
        stored = [*saver.blobs.values(), *(write[2] for step in saver.writes.values() for write in step.values())]
        megabytes = sum(len(data) for _, data in stored) / 1e6
        rows.append([f"50 MB of {name}", f"{seconds:.1f} s, longest stall {stall:.2f} s, stored as {megabytes:.0f} MB"])
    return table(["Plan", "Measured"], rows)


async def durability() -> str:
    """In a chain no two tasks share a write, so this is the most that a task pays."""
    job = Job([(0, (n - 1,) if n else ()) for n in range(200)], 1e-9)
    plain, _ = await measure(planfold, job)
    with tempfile.TemporaryDirectory() as folder:
        async with AsyncSqliteSaver.from_conn_string(str(Path(folder) / "runs.sqlite")) as saver:
            durable, _ = await measure(planfold, job, saver)
    return f"In a chain of 200 reads, SQLite adds {1000 * (durable - plain) / 200:.2f} ms a task."


async def memory(runs: int) -> str:
    job, sizes = Job([(0, ())] * 3), []
    agent = planfold(job)
    for done in range(200, runs + 1, 200):
        await asyncio.gather(*(_run(agent, job) for _ in range(200)))
        # The script keeps its prompts.
        agent.nodes["planner"].bound.agent.speakers["planner"].model.chat.prompts.clear()
        if done % max(200, runs // 5) == 0:
            gc.collect()
            sizes.append(f"{int(Path('/proc/self/statm').read_text().split()[1]) * 4096 / 1e6:.0f} MB after {done:,}")
    return f"Resident memory over runs, 200 at once: {', '.join(sizes)}."


async def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.scheduler", description=__doc__)
    parser.add_argument("--sizes", type=int, nargs="+", default=[200, 1000, 10_000])
    parser.add_argument("--runs", type=int, default=5000)
    parser.add_argument("--ratios", action="store_true", help="only the CPU time over create_agent's")
    args = parser.parse_args()
    print(await ratios(), end="\n\n", flush=True)
    if args.ratios:
        return
    for part in (shapes(), memory(args.runs), costs(args.sizes), durability(), programs(args.sizes[1:])):
        print(await part, end="\n\n", flush=True)


if __name__ == "__main__":
    asyncio.run(main())
