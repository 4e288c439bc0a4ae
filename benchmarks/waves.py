"""The time and the stored bytes of a long plan beside middleware, with a scripted model and tools that take no time.

python -m benchmarks.waves [--independent 250 1000] [--in-order 100 200]
"""

import argparse
import time

from langchain.agents.middleware import after_model
from langgraph.checkpoint.memory import InMemorySaver

from benchmarks.markdown import table
from planfold.graphs import create_agent
from planfold.models import ScriptedModel

PLANS = {
    "Independent": "answer(len(parallel(put(n) for n in range({}))))",
    "In order": "answer(len([put(n) for n in range({})]))",
}


def put(n: int) -> int:
    """Store a number."""
    return n


def measure(kind: str, count: int) -> list[str]:
    saver = InMemorySaver()
    watch = after_model(lambda state, runtime: None, name="watch")
    agent = create_agent(ScriptedModel([PLANS[kind].format(count)]), [put], middleware=[watch], checkpointer=saver)
    began = time.perf_counter()
    run = agent.invoke({"messages": [("user", "Store them")]}, {"configurable": {"thread_id": "1"}})["run"]
    seconds = time.perf_counter() - began
    if run["answer"] != str(count):
        raise SystemExit(f"The plan did not finish: {run['answer']}")
    stored = sum(len(blob[1]) for blob in saver.blobs.values())
    stored += sum(len(write[2][1]) for step in saver.writes.values() for write in step.values())
    return [kind, f"{count:,}", f"{seconds:.1f}", f"{stored / 10**6:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--independent", type=int, nargs="*", default=[250, 1000])
    parser.add_argument("--in-order", type=int, nargs="*", default=[100, 200])
    options = parser.parse_args()
    rows = [measure("Independent", count) for count in options.independent]
    rows += [measure("In order", count) for count in options.in_order]
    print(table(["Writes", "Calls", "Seconds", "MB stored"], rows))


if __name__ == "__main__":
    main()
