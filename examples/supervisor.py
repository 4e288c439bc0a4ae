"""A supervisor with two subagents, an approval and streaming.

python examples/supervisor.py                      with scripted replies, so that it needs no key
python examples/supervisor.py openai:gpt-6-luna    with a real model
"""

import sys
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from planfold.graphs import PlanningMiddleware
from planfold.models import ScriptedModel

SCRIPTS = {
    "orders": "answer(f\"{get_order(7)['total']}\")",
    "shipping": "answer(track(7))",
    "supervisor": """
total, status = parallel(ask_orders("The total of order 7, as a number"), ask_shipping("Where is order 7?"))
if "lost" in status:
    refund(7, float(total))
answer(f"Order 7 is {status}, so its {total} euros were refunded.")""",
}


def get_order(id: int) -> dict[str, Any]:
    """An order: id, item, total."""
    return {"id": id, "item": "teapot", "total": 24.5}


def track(id: int) -> str:
    """Where an order is."""
    return "lost in transit"


def refund(id: int, amount: float) -> str:
    """Refund an order."""
    return "refunded"


def agent(name: str, tools: list[Any], *guards: Any, **options: Any) -> Any:
    model = sys.argv[1] if sys.argv[1:] else ScriptedModel([SCRIPTS[name], "Nothing was refunded."])
    return create_agent(model, tools, middleware=[*guards, PlanningMiddleware()], name=name, **options)


orders = agent("orders", [get_order])
shipping = agent("shipping", [track])


def ask_orders(question: str) -> str:
    """Ask the agent that knows the orders."""
    return orders.invoke({"messages": [("user", question)]})["messages"][-1].text


def ask_shipping(question: str) -> str:
    """Ask the agent that tracks parcels."""
    return shipping.invoke({"messages": [("user", question)]})["messages"][-1].text


def main() -> None:
    approval = HumanInTheLoopMiddleware({"refund": True})
    supervisor = agent("supervisor", [ask_orders, ask_shipping, refund], approval, checkpointer=InMemorySaver())
    config: RunnableConfig = {"configurable": {"thread_id": "1"}}
    given: Any = {"messages": [("user", "Refund order 7 if it is lost.")]}
    while given:
        for update in supervisor.stream(given, config, stream_mode="updates"):
            show(update)
        pauses = supervisor.get_state(config).interrupts
        given = pauses and Command(resume={"decisions": [decide(call) for call in pauses[0].value["action_requests"]]})


def show(update: dict[str, Any]) -> None:
    for node in ("model", "tools"):
        parts = update.get(node) or []
        for part in parts if isinstance(parts, list) else [parts]:
            for message in part.get("messages", []):
                for call in getattr(message, "tool_calls", []):
                    print(f"-> {call['name']} {call['args']}")
                if message.text:
                    print(f"{message.name}: {message.text}")


def decide(call: dict[str, Any]) -> dict[str, str]:
    is_approved = input(f"Run {call['name']} with {call['args']}? [y/n] ").strip().lower() == "y"
    return {"type": "approve" if is_approved else "reject"}


if __name__ == "__main__":
    main()
