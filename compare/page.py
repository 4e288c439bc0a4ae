"""A comparison as one HTML page. It has no script, and every logged text in it is escaped."""

import html
import re
from collections.abc import Iterable, Iterator
from importlib.resources import files
from itertools import islice
from typing import Any

from .wording import amount, sentences

MOST_SHOWN = 2000
_MOST_CALLS = 100
_INVISIBLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\x7f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")
_HEAD = """<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<title>Planfold comparison</title>
<style>{style}</style>
</head>
<body><main>
<h1>Planfold against the log</h1>
"""
_METHOD = (
    "No write was made: each turn began from the logged history, and calls got their logged results. Answers are shown "
    "but not judged. Both sides are priced at one model's rates, and each call reads from the cache what the call "
    "before it sent. Planfold's first call in a later turn reads the history from the cache, as in a live thread."
)


def page(
    summary: dict[str, Any], turns: Iterable[dict[str, Any]], unreadable: Iterable[dict[str, str]]
) -> Iterator[str]:
    yield _HEAD.format(style=(files("planfold.compare") / "page.css").read_text(encoding="utf-8"))
    for sentence in sentences(summary):
        yield f"<p>{_text(sentence)}</p>\n"
    yield f'<p class="faint">{_METHOD}</p>\n<h2>Turns</h2>\n'
    if summary["turns"] > MOST_SHOWN:
        yield f"<p>These are the first {MOST_SHOWN:,}. The JSON has them all.</p>\n"
    for turn in islice(turns, MOST_SHOWN):
        yield _turn(turn, summary["unit"])
    if summary["unreadable"]:
        yield "<h2>Not read</h2>\n<ul>"
        for entry in islice(unreadable, MOST_SHOWN):
            yield f"<li>{_text(entry['where'])}: {_text(entry['cause'])}</li>\n"
        yield "</ul>"
    yield "</main></body></html>\n"


def _text(text: str) -> str:
    return html.escape(_INVISIBLE.sub(lambda found: ascii(found[0])[1:-1], text))


def _turn(turn: dict[str, Any], unit: str) -> str:
    verdict = turn["verdict"]
    style = verdict.replace(" ", "-")
    parts = [
        f'<details class="turn"{" open" * (verdict != "same")}>',
        f'<summary><b class="{style}">{verdict}</b> ',
        f'<span class="faint">{_text(turn["conversation"])}, turn {turn["turn"]}</span> ',
        f"{_text(turn['request'][:200])}</summary>",
        f'<div class="text">{_text(turn["request"])}</div>',
        f'<ul class="{style}">',
        *(f"<li>{_text(difference['text'])}</li>" for difference in turn["differences"][:_MOST_CALLS]),
        "</ul>",
        f'<p class="faint">{_text(turn["reason"] or "")}</p>',
        '<div class="sides">',
        _side("The log", turn["log"], unit, turn["estimated"]),
        _side("Planfold", turn["planfold"], unit, turn["estimated"]),
        "</div></details>\n",
    ]
    return "".join(parts)


def _side(title: str, side: dict[str, Any], unit: str, is_estimate: bool) -> str:
    usage = (
        f"Model calls: {side['model_calls']:,}. Tokens: {side['input_tokens']:,} in, {side['cached_tokens']:,} of them "
        f"cached, and {side['output_tokens']:,} out. Bill: {amount(side['bill'], unit)}{', estimated' * is_estimate}."
    )
    left = len(side["calls"]) - _MOST_CALLS
    parts = [
        f"<section><h3>{title}</h3>",
        f'<div class="text">{_text(side["answer"]) or "<i>No answer</i>"}</div><ul>',
        *map(_call, side["calls"][:_MOST_CALLS]),
        f"<li>and {left:,} more</li>" if left > 0 else "",
        f'</ul><p class="faint">{usage}</p>',
        *(f"<details><summary>Plan</summary><pre>{_text(plan)}</pre></details>" for plan in side.get("plans", ())),
        "</section>",
    ]
    return "".join(parts)


def _call(call: dict[str, Any]) -> str:
    notes = ", ".join(filter(None, [call["effect"], call["note"]]))
    return f'<li><code>{_text(call["text"])}</code> <span class="faint">{notes}</span></li>'
