"""Sums up the rows that await approval, and asks about them in the terminal."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

from ..graphs.row_cells import call_text
from ..runtime.execution.gates import HELD_NOTE
from .asking import Action, actions_in, choose
from .plain import counted, one_line, say

_EXAMPLES = 3
_MOST_EXAMPLES = 6
_MOST_CALLS_OF_AN_EXAMPLE = 6
_MOST_NOTES = 8
_GAP_MARKS = ("<from the result of ", "<not known yet>")


@dataclass(frozen=True)
class Pause:
    actions: list[Action]
    keys: list[str | None]
    """Each action's row."""

    @classmethod
    def of(cls, request: Any) -> "Pause":
        actions = actions_in(request)
        keys = request.get("rows") if actions else None
        return cls(actions, keys if isinstance(keys, list) and len(keys) == len(actions) else [None] * len(actions))

    @property
    def rows(self) -> dict[str, list[Action]]:
        rows: dict[str, list[Action]] = {}
        for key, action in zip(self.keys, self.actions, strict=True):
            if key is not None:
                rows.setdefault(key, []).append(action)
        return rows

    @property
    def outside_rows(self) -> list[Action]:
        return [action for key, action in zip(self.keys, self.actions, strict=True) if key is None]

    def reply(self, rows: dict[str, bool], others: Iterator[dict[str, Any]]) -> dict[str, Any]:
        """`others` has the decisions for the calls that `rows` does not decide."""
        words = {True: {"type": "approve"}, False: {"type": "reject"}}
        return {"decisions": [words[rows[key]] if key in rows else next(others) for key in self.keys]}


def show_rows(rows: dict[str, list[Action]]) -> None:
    actions = [action for calls in rows.values() for action in calls]
    say(f"{counted(len(rows), 'row')} to approve, with {counted(len(actions), 'call')}:")
    for tool, count in Counter(action["name"] for action in actions).items():
        say(f"  {tool} x {count:,}")
    examples = _examples(rows)
    if len(examples) < len(rows):
        say("For example:")
    for key in examples:
        _show_row(key, rows[key], _MOST_CALLS_OF_AN_EXAMPLE)
    _show_notes(actions)
    if held := [key for key, calls in rows.items() if any(map(_is_held, calls))]:
        named = ", ".join(one_line(key, 40) for key in held[:10]) + ", …" * (len(held) > 10)
        say(f"{HELD_NOTE} That goes for a call in {counted(len(held), 'row')}: {named}")


def ask_about_rows(rows: dict[str, list[Action]]) -> dict[str, bool]:
    """The rows that are left out are for a rows file. Raises EOFError if the user closes the input."""
    choice = choose("Run them? [y]es to all, [n]o to all, [r]ow by row, or leave it for a rows [f]ile: ", "ynrf")
    if choice != "r":
        return {} if choice == "f" else dict.fromkeys(rows, choice == "y")
    decisions = {}
    for number, (key, calls) in enumerate(rows.items(), 1):
        _show_row(key, calls, len(calls))
        choice = choose(f"Run it ({number:,} of {len(rows):,})? [y]es, [n]o, or leave the rest for a [f]ile: ", "ynf")
        if choice == "f":
            break
        decisions[key] = choice == "y"
    return decisions


def _examples(rows: dict[str, list[Action]]) -> list[str]:
    """The first rows, and the first of each other kind, since a rare call is the one to look at."""
    first_of_kind: dict[frozenset[tuple[str, bool]], str] = {}
    for key, calls in rows.items():
        first_of_kind.setdefault(frozenset((call["name"], _is_held(call)) for call in calls), key)
    chosen = list(first_of_kind.values())[:_MOST_EXAMPLES]
    chosen += [key for key in list(rows)[:_EXAMPLES] if key not in chosen][: max(0, _EXAMPLES - len(chosen))]
    return [key for key in rows if key in chosen]


def _show_row(key: str, calls: list[Action], most: int) -> None:
    say(f"  Row {one_line(key, 80)}")
    for call in calls[:most]:
        say(f"    {call_text(call['name'], call['args'])}{'  (held)' * _is_held(call)}")
    if len(calls) > most:
        say(f"    and {counted(len(calls) - most, 'more call')}")


def _show_notes(actions: list[Action]) -> None:
    notes: dict[str, None] = {}
    gaps: dict[str, None] = {}
    for action in actions:
        for name, value in action["args"].items():
            if any(mark in json.dumps(value) for mark in _GAP_MARKS):
                gaps[f"`{name}` of {action['name']}"] = None
        for line in action.get("description", "").splitlines()[1:]:
            if line != HELD_NOTE and not line.startswith("From another tool's output"):
                notes[f"In {action['name']}: {line}"] = None
    for note in list(notes)[:_MOST_NOTES]:
        say(f"  ({one_line(note, 200)})")
    if gaps:
        say(f"Not known yet: {', '.join(list(gaps)[:_MOST_NOTES])}. A yes covers whatever fills the gaps in <>.")


def _is_held(action: Action) -> bool:
    return HELD_NOTE in action.get("description", "")
