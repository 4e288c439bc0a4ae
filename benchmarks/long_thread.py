"""A turn's time and prompt late in a long thread, beside create_agent's: python -m benchmarks.long_thread"""

import argparse
import statistics
import time
from typing import Any

from langchain import agents
from langchain_core.language_models import BaseChatModel
from langchain_core.messages import AIMessage
from langchain_core.outputs import ChatGeneration, ChatResult
from langgraph.checkpoint.memory import InMemorySaver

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


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks.long_thread", description=__doc__)
    parser.add_argument("--turns", type=int, default=300)
    turns, models = parser.parse_args().turns, {"Planfold": _Replayed(is_native=False)}
    models["`create_agent`"] = _Replayed(is_native=True)
    builders = zip(models.items(), (create_agent, agents.create_agent), strict=True)
    built = {name: build(model, [get_order], checkpointer=InMemorySaver()) for (name, model), build in builders}
    seconds, longest = {name: list[float]() for name in built}, dict.fromkeys(built, 0)
    for turn in range(turns):
        for name, agent in built.items():  # By turns, so that both meet the same machine.
            started = time.process_time()
            agent.invoke({"messages": [("user", f"Where is order {turn}?")]}, {"configurable": {"thread_id": "1"}})
            seconds[name].append(time.process_time() - started)
            longest[name] = max(longest[name], sum(estimate_tokens(m.text) for m in models[name].last_prompt))
    rows = [
        [name, *(f"{1000 * statistics.median(part):.0f}" for part in (taken[:20], taken[-20:])), f"{longest[name]:,}"]
        for name, taken in seconds.items()
    ]
    print(table(["Agent", "CPU ms a turn, first 20", "Last 20", "Longest prompt, tokens"], rows))


if __name__ == "__main__":
    main()
