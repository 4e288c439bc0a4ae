"""A run's rows as a rows file shows them. docs/jobs.md describes the file."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from hashlib import blake2b
from typing import Any

from ..configs import UsageError

NOTHING_WAITS = "none"
"""In the place of a digest."""
_MOST_CHARS = 30_000  # Excel's cells hold 32,767.
_ID = re.compile(r"run([0-9a-z]+)_(\d{1,9})_(\w+)")
# Control characters, and the marks that reorder text, which could disguise a call.
_HIDDEN = re.compile("[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]")
_NEGATIVE_NUMBER = re.compile(r"-\d+([.,]\d+)?")
_CALL_NOTES = {"error": " [failed]", "rejected": " [rejected]", "skipped": " [not made]", "running": " [under way]"}


@dataclass(frozen=True)
class RowId:
    """One word that starts with letters, so that no spreadsheet takes it for a number or a date."""

    run: str
    number: int
    digest: str
    """Of the row's waiting calls, so that a yes counts only for the calls that were shown."""

    def __str__(self) -> str:
        return f"run{self.run}_{self.number}_{self.digest}"

    @classmethod
    def parse(cls, text: str) -> "RowId | None":
        found = _ID.fullmatch(text.lower())
        return cls(found[1], int(found[2]), found[3]) if found else None


@dataclass(frozen=True)
class ShownRow:
    id: RowId
    key: str
    status: str
    calls: str
    result: str
    error: str
    waits_as: str | None
    """Its key in a decision, if it has calls that wait for one."""
    was_rejected: bool

    @property
    def may_yet_be_made(self) -> bool:
        return self.status not in ("done", "skipped") and not self.was_rejected


def shown_rows(run: Mapping[str, Any]) -> list[ShownRow]:
    if not isinstance(run, Mapping) or "pending" not in run:
        raise UsageError("Give a run record and then the file, as in write_rows(out['run'], 'rows.csv').")
    pending = {task["id"]: task for task in run["pending"]}
    return [_shown(run["id"], number, row, pending) for number, row in enumerate(run.get("rows", ()), 1)]


def _shown(run_id: str, number: int, row: Mapping[str, Any], pending: Mapping[str, Any]) -> ShownRow:
    waiting = [pending[call["id"]] for call in row["calls"] if call["id"] in pending]
    identity = json.dumps([[call["id"], call["tool"], call["args"]] for call in waiting], sort_keys=True)
    digest = blake2b(identity.encode(), digest_size=5).hexdigest() if waiting else NOTHING_WAITS
    return ShownRow(
        id=RowId(run_id, number, digest),
        key=_cell(str(row["key"])),
        status=row["status"],
        calls=_cell(" then ".join(map(_noted, waiting or row["calls"]))),
        result=_cell(_flat(row["result"])),
        error=_cell(_flat(row["error"])),
        waits_as=waiting[0]["row"] if waiting else None,
        was_rejected=is_rejected(row),
    )


def is_rejected(row: Mapping[str, Any]) -> bool:
    return any(call["status"] == "rejected" for call in row["calls"])


def call_text(tool: str, args: Mapping[str, Any]) -> str:
    arguments = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in args.items())
    return f"{tool}({', '.join(arguments)})"


def _noted(call: Mapping[str, Any]) -> str:
    held = " [held: text from outside may have led to it]" if call.get("held") else ""
    return call_text(call["tool"], call["args"]) + _CALL_NOTES.get(call["status"], "") + held


def _flat(value: Any) -> str:
    if value is None:
        return ""
    return " ".join(value.split()) if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


def _cell(text: str) -> str:
    text = _HIDDEN.sub(lambda found: ascii(found[0])[1:-1], text)
    if len(text) <= _MOST_CHARS:
        return text
    return f"{text[:_MOST_CHARS]} [and {len(text) - _MOST_CHARS:,} more characters]"


def defused(cell: str, delimiter: str) -> str:
    """With an apostrophe wherever a formula could start, even if a spreadsheet splits at another separator."""
    if _NEGATIVE_NUMBER.fullmatch(cell):
        return cell
    separators = ";\t\r\n" if delimiter == "," else ",;\t\r\n"
    return re.sub(rf"""(?:^|(?<=[{separators}]))(?=[\s"]*+[-=+@＝＋－＠])""", "'", cell)
