"""The summary in plain sentences, for the terminal and the page alike."""

from collections.abc import Iterator
from typing import Any

from .intervals import FEWEST_CONVERSATIONS

_KINDS = {
    "argument": "with another argument",
    "extra": "that the log lacks",
    "missing": "left out",
    "order": "in another order",
    "held": "held",
}


def sentences(summary: dict[str, Any]) -> list[str]:
    return [*_writes(summary), *_bill(summary), *_gaps(summary)]


def amount(bill: float, unit: str) -> str:
    return f"${bill:,.{2 if bill >= 1 else 4}f}" if unit == "USD" else f"{bill:,.0f} {unit}"


def _turns(count: int) -> str:
    return f"{count:,} turn{'s' * (count != 1)}"


def _share(summary: dict[str, Any], verdict: str) -> str:
    share = summary["shares"][verdict]
    low, high = share["interval"]
    count = summary["verdicts"][verdict]
    return f"{count:,} of {_turns(summary['turns'])} ({share['value']:.1%}; 95% interval {low:.1%} to {high:.1%})"


def _writes(summary: dict[str, Any]) -> Iterator[str]:
    if not summary["turns"]:
        return
    verdicts = summary["verdicts"]
    idle = summary["same_without_writes"]
    yield f"The writes are the same in {_share(summary, 'same')}." + f" {idle:,} of those had none." * bool(idle)
    if count := summary["same_without_the_reads"]:
        yield f"In {_turns(count)} of those, Planfold called no tool where the log has reads. Check its answers there."
    if verdicts["differs"]:
        kinds = ", ".join(f"{count:,} {_KINDS[kind]}" for kind, count in summary["differences"].items())
        yield f"Planfold differs in {_share(summary, 'differs')}. Writes: {kinds}."
    if verdicts["held"]:
        yield f"The second look held a call in {_turns(verdicts['held'])}, so the user would have been asked."
    if verdicts["failed"]:
        yield f"Planfold failed in {_turns(verdicts['failed'])}. The first: {summary['first_reasons']['failed']}"
    if count := verdicts["not comparable"]:
        first = summary["first_reasons"]["not comparable"]
        hint = " --live-reads makes such reads." if "for the read" in first and not summary["live_reads"] else ""
        yield f"Not comparable: {_turns(count)}. The first: {first}{hint}"
    if 2 * summary["undeclared_differences"] > sum(summary["differences"].values()):
        yield (
            f"Most differences are calls of tools that declare no effect ({', '.join(summary['undeclared_tools'])}), "
            'which count as writes. For each that changes nothing, add my_tool.metadata = {"effect": "read"}, '
            'or "effect": "read" to its entry in a file of descriptions.'
        )


def _ratio(ratio: dict[str, Any]) -> str:
    interval = ratio["interval"]
    return f"{ratio['value']:.2f}x" + (f" (95% interval {interval[0]:.2f} to {interval[1]:.2f})" if interval else "")


def _judgement(ratio: dict[str, Any]) -> str:
    word = "dearer" if ratio["value"] > 1 else "cheaper"
    if not ratio["interval"]:
        return f"Planfold is {word} here, but an interval needs {FEWEST_CONVERSATIONS} conversations"
    low, high = ratio["interval"]
    return f"Planfold is {word} here, but that may be chance" if low <= 1 <= high else f"Planfold is {word}"


def _bill(summary: dict[str, Any]) -> Iterator[str]:
    ratios = summary["bill_ratio"]
    if not ratios["all"]:
        return
    ours = summary["planfold"]
    theirs = summary["log"]
    unit = summary["unit"]
    yield (
        f"{_judgement(ratios['all'])}. Its bill is {_ratio(ratios['all'])} the log's over "
        f"{_turns(summary['billed_turns'])}: {amount(ours['bill'], unit)} against {amount(theirs['bill'], unit)}, "
        f"in {ours['model_calls']:,} model calls against {theirs['model_calls']:,}."
    )
    if ratios["same"] and summary["verdicts"]["same"] < summary["billed_turns"]:
        yield f"Over the turns with the same writes it is {_ratio(ratios['same'])}."
    if _ratio(ratios["warm"]) != _ratio(ratios["all"]):
        dearer = " Planfold is dearer then." if ratios["warm"]["value"] > 1 else ""
        yield f"If steady traffic keeps the system prompt and tools cached, it is {_ratio(ratios['warm'])}.{dearer}"
    if count := summary["estimated_turns"]:
        yield (
            f"The bill is an estimate: in {_turns(count)} the log or the model gave no usage, so both sides were "
            "counted from their messages and tool schemas."
        )
    if unit != "USD":
        yield "The model has no known price, so an input token counts 1, a cache read 0.1, a write 1.25 and output 5."


def _gaps(summary: dict[str, Any]) -> Iterator[str]:
    if count := summary["unreadable"]:
        named = "; ".join(f"{entry['where']}: {entry['cause']}" for entry in summary["first_unreadable"])
        more = "; and more, which the page and the JSON name" if count > len(summary["first_unreadable"]) else ""
        yield f"{count:,} of the log's entries could not be read. {named[0].upper()}{named[1:]}{more}."
    if summary["stopped"]:
        yield f"Stopped after {summary['turns']:,} of {_turns(summary['turns_in_log'])}. {summary['stopped']}"
    if summary["spent"]:
        yield f"The comparison has cost {amount(summary['spent'], 'USD')}."
