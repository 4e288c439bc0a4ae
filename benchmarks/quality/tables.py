"""Scores the recorded results and writes them as Markdown."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from statistics import fmean, median
from typing import Any

from ..markdown import table
from .bfcl_rules import fault
from .folders import is_right
from .scores import bootstrap_interval, exact_match, f1, wilson_interval

Result = tuple[Any, dict[str, Any]]
Results = dict[str, list[Result]]
"""Each system's cases, with what it recorded for them."""

_COSTS = ["Model calls", "Tokens in", "Tokens out", "Seconds"]


def calls_table(results: Results) -> str:
    rows, notes = [], []
    for system, done in results.items():
        for group, part in _groups(done):
            rows.append([system, group, _share([_calls_pass(*result) for result in part]), *_costs(part)])
        faults = Counter(filter(None, (fault(case, entry["calls"]) for case, entry in done)))
        if len(faults) > 1:
            notes.append(f"Failures of {system}: {', '.join(f'{n} {why}' for why, n in faults.most_common())}.")
    notes += _differences(results, "planfold", _calls_pass, "points")
    return _markdown(["System", "Cases", "Right", *_COSTS], rows, notes)


def pooled_table(results: Results) -> str:
    rows = [
        [system, _share([_calls_pass(*r) for r in done]), _share([_was_offered(*r) for r in done]), *_costs(done)]
        for system, done in results.items()
    ]
    notes = _differences(results, "planfold", _calls_pass, "points")
    return _markdown(["System", "Right", "Right tool offered", *_COSTS], rows, notes)


def answers_table(results: Results) -> str:
    rows = []
    for system, done in results.items():
        for group, part in _groups(done):
            matches = _share([exact_match(entry["answer"], case.answer) for case, entry in part])
            rows.append([system, group, matches, _mean([_f1(*result) for result in part]), *_costs(part)])
    notes = _differences(results, "llmcompiler", _f1, "points of F1")
    return _markdown(["System", "Questions", "Exact match", "F1", *_COSTS], rows, notes)


def folders_table(results: Results) -> str:
    rows = [
        [system, group, _share([is_right(case, entry["answer"]) for case, entry in part]), *_costs(part)]
        for system, done in results.items()
        for group, part in _groups(done)
    ]
    return _markdown(["System", "Questions", "Right", *_COSTS], rows, [])


TABLES: dict[str, Callable[[Results], str]] = {
    "folders": folders_table,
    "bfcl": calls_table,
    "irrelevance": calls_table,
    "pooled": pooled_table,
    "hotpotqa": answers_table,
}


def _calls_pass(case: Any, entry: dict[str, Any]) -> bool:
    return fault(case, entry["calls"]) is None


def _was_offered(case: Any, entry: dict[str, Any]) -> bool:
    return all(name in entry["offered"] for call in case.expected for name in call)


def _f1(case: Any, entry: dict[str, Any]) -> float:
    return f1(entry["answer"], case.answer)


def _groups(done: list[Result]) -> list[tuple[str, list[Result]]]:
    names = dict.fromkeys(case.group for case, _ in done)
    groups = [(name, [result for result in done if result[0].group == name]) for name in names]
    return groups if len(groups) == 1 else [*groups, ("**all**", done)]


def _share(passes: Sequence[bool]) -> str:
    low, high = wilson_interval(sum(passes), len(passes))
    return f"{sum(passes)}/{len(passes)} = {fmean(passes):.0%} ({100 * low:.0f} to {100 * high:.0f})"


def _mean(scores: Sequence[float], sign: str = "") -> str:
    low, high = bootstrap_interval(scores)
    return f"{100 * fmean(scores):{sign}.0f} ({100 * low:{sign}.0f} to {100 * high:{sign}.0f})"


def _costs(done: list[Result]) -> list[str]:
    calls, read, written = (fmean(e[key] for _, e in done) for key in ("model_calls", "input_tokens", "output_tokens"))
    return [f"{calls:.1f}", f"{read:,.0f}", f"{written:,.0f}", f"{median(e['seconds'] for _, e in done):.0f}"]


def _differences(results: Results, ours: str, score: Callable[..., float], unit: str) -> list[str]:
    """Paired, on the cases that both systems have run."""
    own = {case.id: score(case, entry) for case, entry in results.get(ours, ())}
    gaps = {
        system: [own[case.id] - score(case, entry) for case, entry in done if case.id in own]
        for system, done in results.items()
        if system != ours
    }
    return [f"{ours} minus {name}, on {len(gap)} cases: {_mean(gap, '+')} {unit}." for name, gap in gaps.items() if gap]


def _markdown(header: list[str], rows: Iterable[list[str]], notes: list[str]) -> str:
    return "\n\n".join(filter(None, [table(header, rows), "\n".join(f"- {note}" for note in notes)]))
