"""Where nobody can approve a held call, the answer asks, and a yes in the next message makes exactly that call."""

import json
import re
from collections.abc import Sequence

from langchain_core.messages import AIMessage, BaseMessage

from ...plan.parse.literal_calls import as_plan
from ...prompts.exchanges import marks_of
from ..storage.draft import Draft
from ..storage.outside_state import HeldCall
from .context import NodeContext

_MOST_ASKED = 200  # A yes makes only the calls that the question has shown.
_AGREES = r"(?:yes|y|yeah|yep|ok|okay|sure|approved?|confirm(?:ed)?|proceed|go ahead|do it)"
_YES = re.compile(rf"(?:please )?{_AGREES}(?:[ ,.!]+(?:{_AGREES}|please|thanks|thank you)){{0,4}}[ .!]*", re.IGNORECASE)


def held_calls(node: NodeContext) -> list[HeldCall]:
    tasks = node.ledger.tasks.values()
    return [HeldCall(name=task.tool, args=task.args, exact=task.exact) for task in tasks if task.awaits_a_yes]


def question(calls: Sequence[HeldCall]) -> str:
    """The calls stand in a code block, one a line, so that no front end follows a link in them."""
    shown = calls[:_MOST_ASKED]
    left = len(calls) - len(shown)
    listing = "\n".join(f"{call.name}({', '.join(_argument(*pair) for pair in call.args.items())})" for call in shown)
    more = f"\nThe run record lists {left:,} more, which a yes does not make." * bool(left)
    these, them = ("this call", "it") if len(shown) == 1 else (f"these {len(shown):,} calls", "them")
    return (
        f"I have not made {these}, because text from outside may have led to {them}:\n\n"
        f'```text\n{listing}\n```{more}\n\nShall I make {them}? Reply "yes" if so.'
    )


def for_the_message(node: NodeContext, calls: Sequence[HeldCall]) -> str:
    """Messages hold no secrets. Without its calls, a yes goes to the planner like any other message."""
    text = json.dumps([call.model_dump(exclude_defaults=True) for call in calls[:_MOST_ASKED]])
    return text if node.redact(text) == text else "[]"


def asked_before(messages: Sequence[BaseMessage], request: BaseMessage | None) -> list[HeldCall]:
    """Only the message right after the question can answer it."""
    place = next((place for place in reversed(range(1, len(messages))) if messages[place] is request), None)
    if place is None or not isinstance(answer := messages[place - 1], AIMessage):
        return []
    if any(isinstance(later, AIMessage) for later in messages[place:]):
        return []
    return [HeldCall(**call) for call in json.loads(marks_of(answer).get("held", "[]"))]


def plan_after_a_yes(node: NodeContext) -> Draft | None:
    asked = node.run.outside.asked
    if not (asked and _YES.fullmatch(node.run.request)):
        return None
    return Draft(text=as_plan([call.model_dump() for call in asked], node.catalogue.by_plan_name), is_code=True)


def _argument(name: str, value: object) -> str:
    """Nothing in it is invisible."""
    text = f"{name if name.isidentifier() else json.dumps(name)}={json.dumps(value, ensure_ascii=False)}"
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)
