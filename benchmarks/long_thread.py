"""A long thread's time, bytes and prompt on SQLite, beside create_agent's: python -m benchmarks.long_thread"""

import argparse
import sqlite3
import statistics
import tempfile
import time
from pathlib import Path
from typing import Any

from langchain import agents
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.sqlite import SqliteSaver

from planfold.graphs import create_agent
from planfold.models.tokens import estimate_tokens

from .markdown import table


def get_order(number: int) -> dict[str, Any]:
    """An order, by its number."""
    return {"number": number, "status": "shipped", "items": [{"name": f"item {n}", "count": n} for n in range(5)]}


class _Replayed(BaseChatModel):
    """Makes one call in each turn, and then answers."""

    is_native: bool
    calls: int = 0
    last_prompt: Any = None

    @property
    def _llm_type(self) -> str:
        return "replayed"

    def bind_tools(self, tools: Any, **options: Any) -> Any:
        return self

    def _generate(self, messages: Any, stop: Any = None, run_manager: Any = None, **options: Any) -> ChatResult:
        self.calls, self.last_prompt = self.calls + 1, messages
        call = {"id": str(self.calls), "name": "get_order", "args": {"number": self.calls}}
        if self.calls % 2 == 0:
            reply = AIMessage("It has shipped, with five kinds of item.")
        else:
            reply = AIMessage("", tool_calls=[call]) if self.is_native else AIMessage(f"get_order({self.calls})")
        return ChatResult(generations=[ChatGeneration(message=reply)])


def _stored_bytes(database: sqlite3.Connection) -> int:
    checkpoints = "SELECT SUM(LENGTH(checkpoint) + LENGTH(metadata)) FROM checkpoints"
    writes = "SELECT SUM(LENGTH(value)) FROM writes"
    return sum(database.execute(query).fetchone()[0] for query in (checkpoints, writes))


def measure(turns: int, folder: Path) -> str:
    models = [_Replayed(is_native=False), _Replayed(is_native=True)]
    databases = [sqlite3.connect(folder / f"{name}.sqlite", check_same_thread=False) for name in ("ours", "theirs")]
    built = [
        create_agent(models[0], [get_order], checkpointer=SqliteSaver(databases[0])),
        agents.create_agent(models[1], [get_order], checkpointer=SqliteSaver(databases[1])),
    ]
    seconds: list[list[float]] = [[], []]
    longest = [0, 0]
    for turn in range(turns):
        for side, agent in enumerate(built):  # By turns, so that both meet the same machine.
            started = time.process_time()
            agent.invoke({"messages": [("user", f"Where is order {turn}?")]}, {"configurable": {"thread_id": "1"}})
            seconds[side].append(time.process_time() - started)
            longest[side] = max(longest[side], sum(estimate_tokens(m.text) for m in models[side].last_prompt))
    figures = {
        "CPU ms a turn, first 20": [1000 * statistics.median(taken[:20]) for taken in seconds],
        "CPU ms a turn, last 20": [1000 * statistics.median(taken[-20:]) for taken in seconds],
        "Stored, MB": [_stored_bytes(database) / 1e6 for database in databases],
        "Longest prompt, tokens": longest,
    }
    for database in databases:
        database.close()
    rows = [
        [name, f"{ours:,.0f}", f"{theirs:,.0f}", f"{ours / theirs:.2f}x"] for name, (ours, theirs) in figures.items()
    ]
    return table(["Measure", "Planfold", "`create_agent`", "Ratio"], rows)


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.long_thread", description=__doc__)
    parser.add_argument("--turns", type=int, default=200)
    with tempfile.TemporaryDirectory() as folder:
        print(measure(parser.parse_args().turns, Path(folder)))


if __name__ == "__main__":
    main()
