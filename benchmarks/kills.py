"""Kills a real run with SIGKILL at seeded moments, resumes it, and checks every call: python -m benchmarks.kills"""

import argparse
import asyncio
import json
import multiprocessing
import random
import secrets
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from typing import Any

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import StructuredTool
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.checkpoint.sqlite.aio import AsyncSqliteSaver

from planfold.graphs import create_agent
from planfold.models import ScriptedModel
from planfold.prompts.observations import RESULTS

_PLAN = """
def save(key, given):
    saved.append(write(key, given))
a = read("a")
b = plain("b")
c = read("c", a)
found, saved = [], []
for i in range(3):
    found.append(read(f"d{i}", a))
while found:
    given = found.pop(0)
    try:
        save(f"e{len(saved)}", given)
    except Exception:
        write("never")
try:
    write("fails", c)
except Exception:
    saved += [write(f"g{i}", saved[i]) for i in range(2)]
plain("h", b)
join()
""".strip().splitlines()
_WRITES = ["b", "e0", "e1", "e2", "fails", "g0", "g1", "h"]
_INPUTS = {"c": "a", "fails": "c", "g0": "e0", "g1": "e1", "h": "b"}
_INPUTS |= {f"d{i}": "a" for i in range(3)} | {f"e{i}": f"d{i}" for i in range(3)}
_KEYS = ["a", "b", "c", "d0", "d1", "d2", *_WRITES[1:]]
"""In the order in which Python makes the calls."""
_CONFIG: RunnableConfig = {"configurable": {"thread_id": "killed"}}
_REQUEST = {"messages": [("user", "Do the job.")]}
Event = dict[str, Any]


def _log(folder: Path, **event: Any) -> None:
    with (folder / "log").open("a", encoding="utf-8") as log:
        log.write(json.dumps(event) + "\n")


def _events(folder: Path) -> list[Event]:
    log = folder / "log"
    return [json.loads(line) for line in log.read_text(encoding="utf-8").split("\n")[:-1]] if log.exists() else []


def _agent(folder: Path, saver: Any) -> Any:
    def call(key: str, given: str = "") -> str:
        result = f"{key}:{secrets.token_hex(4)}"  # A repeated or swapped result cannot pass for the first.
        _log(folder, kind="call", key=key, given=given, result=result)
        time.sleep(random.Random(key).uniform(0.005, 0.04))
        if key == "fails":
            raise ValueError(result)
        return result

    effects = {"read": {"effect": "read"}, "write": {"effect": "write"}, "plain": None}
    tools = [StructuredTool.from_function(call, name=n, description=n, metadata=m) for n, m in effects.items()]
    plan = [piece for line in _PLAN for piece in (0.01, f"{line}\n")]
    model = ScriptedModel(lambda prompt: plan if RESULTS not in prompt else [0.02, "Done."])
    return create_agent(model, tools, checkpointer=saver)


def _note(folder: Path, event: Event) -> None:
    if event["type"] == "task" and event["status"] in ("ok", "error") and not event["unknown_outcome"]:
        _log(folder, kind="finished", key=event["args"]["key"])


def _run(folder: Path, is_async: bool, is_resume: bool) -> None:
    async def run_async() -> Any:
        async with AsyncSqliteSaver.from_conn_string(str(folder / "db")) as saver:
            agent = _agent(folder, saver)
            has_begun = await saver.aget_tuple(_CONFIG)
            _log(folder, kind="resumed" if is_resume else "started")
            async for event in agent.astream(None if has_begun else _REQUEST, _CONFIG, stream_mode="custom"):
                _note(folder, event)
            return await agent.aget_state(_CONFIG)

    def run_sync() -> Any:
        with SqliteSaver.from_conn_string(str(folder / "db")) as saver:
            agent = _agent(folder, saver)
            has_begun = saver.get_tuple(_CONFIG)
            _log(folder, kind="resumed" if is_resume else "started")
            for event in agent.stream(None if has_begun else _REQUEST, _CONFIG, stream_mode="custom"):
                _note(folder, event)
            return agent.get_state(_CONFIG)

    state = asyncio.run(run_async()) if is_async else run_sync()
    _log(folder, kind="ended", run=state.values["run"])


def faults_in(events: list[Event]) -> list[str]:
    if events[-1]["kind"] != "ended":
        return ["the resumed run did not end"]
    before = events[: [event["kind"] for event in events].index("resumed")]
    calls, tasks = [event for event in events if event["kind"] == "call"], events[-1]["run"]["tasks"]
    counts, last = Counter(call["key"] for call in calls), {call["key"]: call["result"] for call in calls}
    finished = {event["key"] for event in before if event["kind"] == "finished"}
    finished |= {_INPUTS[event["key"]] for event in before if event["kind"] == "call" and event["given"]}
    results = {task["args"]["key"]: task["result"] for task in tasks if task["status"] == "ok"}
    unknown = {task["args"]["key"] for task in tasks if task["unknown_outcome"]}

    results |= {task["args"]["key"]: last["fails"] for task in tasks if last.get("fails", "?") in (task["error"] or "")}
    # A call of unknown outcome ends the plan. Only g0 and g1, items of one comprehension, are independent.
    cut = min(map(_KEYS.index, unknown), default=len(_KEYS))
    barred = [key for key in _KEYS[cut + 1 :] if key in _WRITES and (key, _KEYS[cut]) != ("g1", "g0")]
    writes = [call["key"].replace("g1", "g0") for call in calls if call["key"] in _WRITES]

    return [
        *(f"the finished call {key} was repeated" for key in finished if counts[key] > 1),
        *(f"{key} may change things, and was repeated" for key in counts if key in _WRITES and counts[key] > 1),
        *(f"{c['key']} got another result" for c in calls if c["given"] and c["given"] != last[_INPUTS[c["key"]]]),
        *(f"{key} has another's result" for key, result in results.items() if result != last[key]),
        *(f"{key} was lost" for key in {*_KEYS[:cut], *finished} - results.keys()),
        *(f"{key} was made after a call of unknown outcome" for key in barred if counts[key]),
        *(f"{key} was made, which Python would not make" for key in counts if key not in _KEYS),
        *([f"the writes came as {writes}"] if writes != sorted(writes) else []),
    ]


def kill_and_resume(seed: int) -> list[Event]:
    """Even seeds use the sync saver, and odd ones the async."""
    processes, chance = multiprocessing.get_context("forkserver"), random.Random(seed)
    processes.set_forkserver_preload(["planfold.graphs", "langgraph.checkpoint.sqlite.aio"])
    # After a seeded number of events, so that the kills spread over the run on a machine of any speed.
    after, delay = chance.randrange(1, 2 * len(_KEYS) + 2), chance.uniform(0, 0.02)
    with tempfile.TemporaryDirectory() as name:
        (victim := processes.Process(target=_run, args=(folder := Path(name), seed % 2 == 1, False))).start()
        while victim.is_alive() and len(_events(folder)) < after:
            time.sleep(0.001)
        time.sleep(delay)
        victim.kill()
        victim.join()
        (heir := processes.Process(target=_run, args=(folder, seed % 2 == 1, True))).start()
        heir.join()
        return _events(folder)


def main() -> int:
    parser = argparse.ArgumentParser("python -m benchmarks.kills", description=__doc__)
    parser.add_argument("--kills", type=int, default=200)
    tally: Counter[str] = Counter()
    for seed in range(kills := parser.parse_args().kills):
        events = kill_and_resume(seed)
        for fault in (faults := faults_in(events)):
            print(f"seed {seed}: {fault}")
        tally["faulty"] += bool(faults)
        tally["killed before the end"] += sum(event["kind"] == "ended" for event in events) == 1
        tally["with a call of unknown outcome"] += any(t["unknown_outcome"] for t in events[-1]["run"]["tasks"])
    print(f"{kills} kills: {', '.join(f'{count} {what}' for what, count in tally.items())}")
    return int(tally["faulty"] > 0)


if __name__ == "__main__":
    sys.exit(main())
