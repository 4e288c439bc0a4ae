"""Adds up the turns."""

from collections import Counter
from collections.abc import Iterable
from itertools import groupby
from typing import Any

from .intervals import Ratio, share
from .results import VERDICTS

_BILLED = ("same", "differs", "held")  # The other turns were cut short, which would make Planfold look cheap.
_TOTALS = ("model_calls", "input_tokens", "cached_tokens", "output_tokens", "bill")
_MOST_NAMED = 5


def summarise(turns: Iterable[tuple[int, dict[str, Any]]]) -> dict[str, Any]:
    verdicts = dict.fromkeys(VERDICTS, 0)
    totals = {side: dict.fromkeys(_TOTALS, 0) for side in ("log", "planfold")}
    ratios = {"all": Ratio(), "same": Ratio(), "warm": Ratio()}
    kinds: Counter[str] = Counter()
    undeclared: Counter[str] = Counter()
    counts: Counter[str] = Counter()
    reasons: dict[str, str] = {}
    for _, group in groupby(turns, key=lambda pair: pair[0]):
        conversation = [turn for _, turn in group]
        for turn in conversation:
            verdicts[turn["verdict"]] += 1
            reasons.setdefault(turn["verdict"], turn["reason"])
            counts["without_writes"] += turn["verdict"] == "same" and not turn["has_writes"]
            is_idle = bool(turn["log"]["calls"]) and not turn["planfold"]["calls"]
            counts["without_calls"] += turn["verdict"] == "same" and is_idle
            kinds.update(difference["kind"] for difference in turn["differences"])
            undeclared.update(difference["tool"] for difference in turn["differences"] if difference["undeclared"])
        billed = [turn for turn in conversation if turn["verdict"] in _BILLED]
        counts["billed"] += len(billed)
        counts["estimated"] += sum(turn["estimated"] for turn in billed)
        for side, total in totals.items():
            for name in _TOTALS:
                total[name] += sum(turn[side][name] for turn in billed)
        ratios["all"].add(*_bills(billed, "bill"))
        ratios["same"].add(*_bills([turn for turn in billed if turn["verdict"] == "same"], "bill"))
        ratios["warm"].add(*_bills(billed, "warm_bill"))
    played = sum(verdicts.values())
    return {
        "turns": played,
        "verdicts": verdicts,
        "shares": {verdict: share(count, played) for verdict, count in verdicts.items()},
        "first_reasons": {verdict: reasons.get(verdict) for verdict in ("failed", "not comparable")},
        "same_without_writes": counts["without_writes"],
        "same_without_the_reads": counts["without_calls"],
        "differences": dict(kinds),
        "undeclared_differences": undeclared.total(),
        "undeclared_tools": [tool for tool, _ in undeclared.most_common(_MOST_NAMED)],
        "billed_turns": counts["billed"],
        "estimated_turns": counts["estimated"],
        **totals,
        "bill_ratio": {name: ratio.result() for name, ratio in ratios.items()},
    }


def _bills(turns: list[dict[str, Any]], name: str) -> tuple[float, float]:
    return sum(turn["planfold"][name] for turn in turns), sum(turn["log"][name] for turn in turns)
