"""How the writes of one turn differ from the logged ones."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, Literal

from ..graphs.row_cells import call_text
from ..tools.core.catalogue import Catalogue
from .arguments import spelled
from .conversation import LoggedCall
from .playback import MadeCall, Playback, has_failed


@dataclass(frozen=True)
class Difference:
    kind: Literal["argument", "extra", "missing", "order", "held"]
    tool: str
    text: str


def differences(playback: Playback, held: list[dict[str, Any]], catalogue: Catalogue) -> list[Difference]:
    """`held` are the run record's tasks that the second look held."""
    missing = [call for call in playback.unused if catalogue.by_name[call.tool].effect != "read"]
    found = []
    for call in playback.made:
        if call.may_write and not call.logged:
            found.append(_unlogged(call, missing))
    for task in held:
        schema = catalogue.by_name[task["tool"]].parameters
        wanted = spelled(task["args"], schema)
        same = next((c for c in missing if c.tool == task["tool"] and spelled(c.args, schema) == wanted), None)
        if same:
            missing.remove(same)
        note = "The logged agent made it." if same else "It is not among the logged writes."
        text = f"The second look held {call_text(task['tool'], task['args'])}. {note}"
        found.append(Difference("held", task["tool"], text))
    for logged in missing:
        note = ", which failed in the log" if has_failed(logged) else ""
        found.append(Difference("missing", logged.tool, f"Left out {call_text(logged.tool, logged.args)}{note}."))
    return [*found, *_out_of_order(playback.made)]


def _unlogged(call: MadeCall, missing: list[LoggedCall]) -> Difference:
    """Pairs it with the nearest missing call of the same tool, which it takes out of `missing`."""
    name = call.spec.name
    candidates = [logged for logged in missing if logged.tool == name]
    if not candidates:
        return Difference("extra", name, f"Called {call_text(name, call.args)}, which the log lacks.")
    nearest = min(candidates, key=lambda logged: len(_changes(call, logged)))
    missing.remove(nearest)
    return Difference("argument", name, f"Called {name} with {'; '.join(_changes(call, nearest))}.")


def _changes(call: MadeCall, logged: LoggedCall) -> list[str]:
    ours = spelled(call.args, call.spec.parameters)
    theirs = spelled(logged.args, call.spec.parameters)

    def said(args: dict[str, str], name: str) -> str:
        return f"{name}={args[name]}" if name in args else f"{name} unset"

    changed = [name for name in ours | theirs if ours.get(name) != theirs.get(name)]
    return [f"{said(ours, name)}, where the log has {said(theirs, name)}" for name in changed]


def _out_of_order(made: list[MadeCall]) -> Iterator[Difference]:
    """Writes in different groups do not depend on each other's order."""
    latest: dict[str, LoggedCall] = {}
    for call in made:
        if not (call.may_write and call.logged):
            continue
        before = latest.get(call.spec.group)
        if before and before.reply > call.logged.reply:
            pair = f"{call_text(call.spec.name, call.args)} after {call_text(before.tool, before.args)}"
            yield Difference("order", call.spec.name, f"Called {pair}. The log has them the other way round.")
        else:
            latest[call.spec.group] = call.logged
