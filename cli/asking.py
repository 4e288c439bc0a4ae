"""Shows the calls that await approval, and asks about them in the terminal."""

import json
import sys
from collections.abc import Sequence
from typing import Any

from ..runtime.execution.gates import HELD_NOTE
from .plain import counted, say

Action = dict[str, Any]
Decision = dict[str, Any]
_APPROVE: Decision = {"type": "approve"}
_REJECT: Decision = {"type": "reject"}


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


def how_to_declare_a_read(undeclared: Sequence[str]) -> str:
    name = undeclared[0] if undeclared[0].isidentifier() else "the_tool"
    return (
        "A tool that declares no effect counts as a write. If one changes nothing, add a line like this below it:\n"
        f'    {name}.metadata = {{"effect": "read"}}'
    )


def needs_asking(action: Action, always: list[str]) -> bool:
    return action["name"] not in always or HELD_NOTE in action.get("description", "")


def ask(actions: list[Action], always: list[str]) -> list[Decision]:
    """`always` has the tools that need no question, and is added to. Raises EOFError if the user closes the input."""
    open_actions = [action for action in actions if needs_asking(action, always)]
    if not open_actions:
        return [_APPROVE] * len(actions)
    show_waiting(open_actions)
    if len(open_actions) == 1:
        return [_decide(action, always) if needs_asking(action, always) else _APPROVE for action in actions]
    tools = {action["name"] for action in open_actions}
    if len(tools) == 1:
        choice = choose("Run them? [y]es to all, [n]o to all, [o]ne by one, [a]lways, for this tool: ", "ynoa")
    else:
        choice = choose("Run them? [y]es to all, [n]o to all, [o]ne by one: ", "yno")
    if choice == "a":
        _allow(tools.pop(), always)
    decisions = []
    for action in actions:
        if choice in ("y", "a") or not needs_asking(action, always):
            decisions.append(_APPROVE)
        elif choice == "n":
            decisions.append(_REJECT)
        else:
            say(describe(action))
            decisions.append(_decide(action, always))
    return decisions


def read_line(prompt: str) -> str:
    print(prompt, end="", file=sys.stderr, flush=True)  # input() would write the prompt to stdout.
    return input()


def _is_action(action: Any) -> bool:
    match action:
        case {"name": str(), "args": dict()}:
            return isinstance(action.get("description", ""), str)
    return False


def _allow(tool: str, always: list[str]) -> None:
    always.append(tool)
    say(f"{tool} will not be asked about again in this run or chat.")


def _decide(action: Action, always: list[str]) -> Decision:
    choice = choose("Run it? [y]es, [n]o, [e]dit, [a]lways, for this tool: ", "ynea")
    if choice == "a":
        _allow(action["name"], always)
    if choice != "e":
        return _REJECT if choice == "n" else _APPROVE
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


def choose(prompt: str, letters: str) -> str:
    words = {"yes": "y", "no": "n", "edit": "e", "one": "o", "always": "a", "row": "r", "file": "f"}
    while True:
        typed = read_line(prompt).strip().lower()
        if (letter := words.get(typed, typed)) in list(letters):
            return letter
