"""Errors meant for people: each message names the cause and the fix."""

from collections.abc import Iterable
from difflib import get_close_matches


class PlanfoldError(Exception):
    """Something outside the program went wrong, such as a server that cannot be reached. The CLI exits with 1."""


class UsageError(PlanfoldError, ValueError):
    """An argument, setting or file is wrong. The CLI exits with 2."""


def did_you_mean(name: str, known: Iterable[str], cutoff: float = 0.5) -> str:
    """A sentence naming the nearest known name, with a leading space, or nothing if none is near."""
    by_folded = {candidate.casefold(): candidate for candidate in known}
    nearest = get_close_matches(name.casefold()[:200], by_folded, n=1, cutoff=cutoff)
    return f" Did you mean '{by_folded[nearest[0]]}'?" if nearest else ""
