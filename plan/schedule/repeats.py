"""A retry changes the outcomes of `each`. The writes that followed it the first time must not be made once more."""

import re
from collections.abc import Iterable

from ..errors import FailedError
from ..ledger import Task


class Repeats:
    def __init__(self, made: Iterable[Task]) -> None:
        self.spared: dict[str, None] = {}
        """The tools whose calls would now have had other arguments."""
        self._by_site: dict[str, list[Task]] = {}
        for task in made:
            self._by_site.setdefault(_site(task), []).append(task)

    def made_instead(self, call: Task) -> Task | None:
        """In a loop nothing tells a new call from an old one with new arguments, so the plan stops there."""
        if not (made := self._by_site.get(_site(call))):
            return None
        if same := next((task for task in made if task.meaning == call.meaning), None):
            return same
        if "." not in call.place and (own := next((task for task in made if task.place == call.place), None)):
            self.spared[call.tool] = None
            return own
        error = FailedError(
            f"{call.tool} was called here before the retry, with other arguments, so it is not called again. "
            "Check what is left, and put such calls in the function of each()."
        )
        error.catchable = False
        raise error


def _site(task: Task) -> str:
    return re.split("[/@]", task.place)[0]
