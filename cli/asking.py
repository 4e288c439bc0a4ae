"""Shows the calls that await approval, and asks about them in the terminal."""

import json
import sys
from typing import Any

from .plain import counted, say

Action = dict[str, Any]
Decision = dict[str, Any]


def can_ask() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()


def actions_in(request: Any) -> list[Action]:
    """The calls that an interrupt wants approved. It has none if it is a tool's own question."""
    match request:
        case {"action_requests": [*actions], "review_configs": _} if all(map(_is_action, actions)):
            return actions
    return []


def describe(action: Action) -> str:
    """Whole, however long: what is approved is what runs."""
    arguments = [f"    {name} = {json.dumps(value, ensure_ascii=False)}" for name, value in action["args"].items()]
    notes = [f"    ({line})" for line in action.get("description", "").splitlines()[1:]]
    return "\n".join([f"  {action['name']}", *arguments, *notes])


def show_waiting(actions: list[Action]) -> None:
    say(f"{counted(len(actions), 'call')} to approve:")
    for action in actions:
        say(describe(action))


def ask(actions: list[Action]) -> list[Decision]:
    """Raises EOFError if the user closes the input."""
    show_waiting(actions)
    if len(actions) == 1:
        return [_decide(actions[0])]
    choice = _choose("Run them? [y]es to all, [n]o to all, [o]ne by one: ", "yno")
    if choice != "o":
        return [{"type": "approve" if choice == "y" else "reject"}] * len(actions)
    decisions = []
    for action in actions:
        say(describe(action))
        decisions.append(_decide(action))
    return decisions


def read_line(prompt: str) -> str:
    print(prompt, end="", file=sys.stderr, flush=True)  # input() would write the prompt to stdout.
    return input()


def _is_action(action: Any) -> bool:
    match action:
        case {"name": str(), "args": dict()}:
            return isinstance(action.get("description", ""), str)
    return False


def _decide(action: Action) -> Decision:
    choice = _choose("Run it? [y]es, [n]o, [e]dit: ", "yne")
    if choice != "e":
        return {"type": "approve" if choice == "y" else "reject"}
    say("Type a new value, or press Enter to keep the old one.")
    args = {name: _edited(name, value) for name, value in action["args"].items()}
    return {"type": "edit", "edited_action": {"name": action["name"], "args": args}}


def _edited(name: str, value: Any) -> Any:
    while typed := read_line(f"  {json.dumps(name)[1:-1]} = "):
        try:
            return typed if isinstance(value, str) else json.loads(typed)
        except ValueError:
            say(f"  Write it as JSON, like {json.dumps(value)[:60]}.")
    return value


def _choose(prompt: str, letters: str) -> str:
    words = {"yes": "y", "no": "n", "edit": "e", "one": "o"}
    while True:
        typed = read_line(prompt).strip().lower()
        if (letter := words.get(typed, typed)) in list(letters):
            return letter
