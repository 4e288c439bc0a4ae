"""What gives way when a conversation outgrows its room: results and answers first, and the user's words last."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from .excerpt import shares

FOLDED_BYTES = 600
"""For a folded turn's results, and again for its answer."""
_SHORTEST_WORDS = 400


@dataclass(frozen=True)
class TurnSize:
    words: int  # Bytes of the user's message.
    rest: int  # Of signatures, plans, results and the answer.


@dataclass(frozen=True)
class Folds:
    bare: int = 0  # The turns before this one keep only the user's words.
    whole: int = 0  # From this one on they are whole. Those between are folded.


def folds(turns: Sequence[TurnSize], room: int, most_history: int) -> Folds:
    """The last turn is the one in hand. `most_history` limits the others' `rest`.

    The thread is gone through from its start, and each time that the room is passed, half of it is freed.
    So the same turns are folded in one prompt as in the next, and a provider's cache keeps hitting.
    """
    in_full = [0, *accumulate(turn.rest for turn in turns)]
    in_short = [0, *accumulate(min(turn.rest, 3 * FOLDED_BYTES) for turn in turns)]
    bare = whole = words = 0
    for last, turn in enumerate(turns):
        words += turn.words
        allowed = max(0, min(most_history, room - words - turn.rest))
        if in_short[whole] - in_short[bare] + in_full[last] - in_full[whole] <= allowed:
            continue
        while in_full[last] - in_full[whole] > (allowed if whole == last - 1 else allowed * 3 // 8):
            whole += 1
        left = min(allowed // 8, allowed - (in_full[last] - in_full[whole]))
        while in_short[whole] - in_short[bare] > left:
            bare += 1
    return Folds(bare, whole)


def room_for_words(sizes: Sequence[int], room: int) -> list[int]:
    """For each of the user's earlier messages. The longest are cut first, so a short instruction stays whole.

    Where even that will not do, messages in the middle get nothing: standing instructions tend to come first.
    """
    if sum(sizes) <= room:
        return list(sizes)
    kept = []
    left = room
    for index in sorted(range(len(sizes)), key=lambda index: min(index, len(sizes) - 1 - index)):
        left -= min(sizes[index], _SHORTEST_WORDS)
        if left < 0:
            break
        kept.append(index)
    given = dict(zip(kept, shares([sizes[index] for index in kept], room), strict=True))
    return [given.get(index, 0) for index in range(len(sizes))]


def first_kept(sizes: Sequence[int], room: int) -> int:
    """Of one turn's plans, the first whose results stay. The last always does."""
    first = total = 0
    for last, amount in enumerate(sizes):
        total += amount
        if total > room:
            while total > room // 2 and first < last:
                total -= sizes[first]
                first += 1
    return first
