"""A small shop, and logs of an agent that works in it."""

import json

from planfold.compare import compare
from planfold.models import ScriptedModel
from planfold.prompts.second_look import RULES
from tests.helpers import tool


def shop():
    """The tools, and the list of their real calls."""
    made = []

    def get_order(id: int) -> dict:
        """Get an order."""
        made.append("get_order")
        return {"total": 99}

    def refund(id: int, amount: float, reason: str = "asked") -> str:
        """Refund an order."""
        made.append("refund")
        return "ok"

    def close(id: int) -> str:
        """Close a ticket."""
        made.append("close")
        return "ok"

    return [tool(get_order, "read"), tool(refund, "write"), tool(close)], made


def turn(*replies, request="Refund order 1.", answer="Refunded."):
    """OpenAI's messages. Each reply is a list of (tool, arguments, result)."""
    messages = [{"role": "user", "content": request}]
    for reply in replies:
        functions = [{"name": name, "arguments": json.dumps(args)} for name, args, _ in reply]
        calls = [{"id": f"c{n}", "type": "function", "function": one} for n, one in enumerate(functions)]
        messages.append({"role": "assistant", "content": None, "tool_calls": calls})
        messages += [{"role": "tool", "tool_call_id": f"c{n}", "content": one[2]} for n, one in enumerate(reply)]
    return [*messages, {"role": "assistant", "content": answer}]


READ = ("get_order", {"id": 1}, '{"total": 5}')
REFUND = ("refund", {"id": 1, "amount": 5}, "ok")
CLOSE = ("close", {"id": 1}, "ok")
USUAL = turn([READ], [REFUND], [CLOSE])
RIGHT = 'refund(1, get_order(1)["total"])\nclose(1)'


def write_log(folder, *conversations):
    path = folder / "log.jsonl"
    path.write_text("".join(f"{json.dumps(one)}\n" for one in conversations), encoding="utf-8")
    return path


def planner(plan, look="yes"):
    def reply(prompt):
        if prompt.startswith(RULES):
            return look
        return "Done." if "\nResults:" in prompt.rpartition("Refund order 1.")[2] else f"```plan\n{plan}\n```"

    return reply


def play(folder, plan, conversation=USUAL, look="yes", **options):
    """The result of the turn that is shown first, and the real calls."""
    tools, made = shop()
    comparison = compare(write_log(folder, conversation), tools, ScriptedModel(planner(plan, look)), **options)
    return next(comparison.turns()), made
