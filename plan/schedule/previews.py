"""Shows a row's later writes along with its first, and holds the calls that then come to what was shown."""

from collections.abc import Callable
from typing import Any

from ..gaps import Path, fills, with_gaps
from ..interpret.lookahead import Lookahead
from ..ledger import Ledger, Task
from ..provenance.labels import Label
from ..values import to_json


class Previews:
    def __init__(self, ledger: Ledger, look: Lookahead, draft: str) -> None:
        self._ledger = ledger
        self._look = look
        self._draft = draft

    def to_show(
        self, place: str, given: dict[str, Any], labels: dict[str, Label], new_task: Callable[[dict[str, Any]], Task]
    ) -> Task | None:
        """None if a person has decided on it already."""
        if shown := self._ledger.preview_at(self._draft, place):
            return shown if shown.status == "pending" else None

        def name(path: Path) -> str:
            tools = self._look.flow.missing(labels[str(path[0])])
            return f"<from the result of {' and '.join(tools)}>" if tools else "<not known yet>"

        gaps: list[Path] = []
        changing = self._look.maybe_changed
        task = new_task({key: with_gaps(value, [key], gaps, name, changing) for key, value in given.items()})
        task.gaps = gaps
        return task if gaps else None

    def apply_decision(self, task: Task, given: dict[str, Any]) -> None:
        shown = self._ledger.preview_at(self._draft, task.place)
        if not (shown and shown.tool == task.tool and fills(to_json(given), shown.args, shown.gaps, [])):
            return
        if shown.status == "approved":
            task.preview = shown.id
            task.decided_at = shown.decided_at
        elif shown.status == "rejected":
            task.status = shown.status
            task.error = shown.error
