"""Reads a batch service's result files into the stored example requests."""

import json
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from langchain_core.messages import AIMessage

from ..configs import UsageError
from ..models.providers.endings import is_declined, why_cut
from .batch_input import LINE_ID
from .batch_services import Result, read_result
from .examples import Examples, Reply
from .replies import read_list
from .store import key_of

_SUFFIXES = (".jsonl", ".jsonl.out")
_DECODER = json.JSONDecoder()


@dataclass
class Reading:
    """What became of the lines."""

    requests: int = 0
    replies: int = 0
    repeated: int = 0
    """Replies that were read before, in this reading or an earlier one."""
    cut: int = 0
    for_other_tools: int = 0
    """Replies for documentation that no loaded tool has. They are stored too."""
    foreign: int = 0
    failures: Counter[str] = field(default_factory=Counter)
    unreadable: dict[Path, list[int]] = field(default_factory=dict)


def read_results(paths: Sequence[Path], documents: Sequence[str], examples: Examples) -> Reading:
    reading, replies = Reading(), list[Reply]()
    for result in _results(paths, reading):
        if not (asked := LINE_ID.fullmatch(result.id)):
            reading.foreign += 1
            continue
        requests, cut = _requests(result.reply) if result.reply else ([], result.error)
        if not requests:
            reading.failures[cut or "the reply holds no request"] += 1
            continue
        reading.cut += bool(cut)
        receipt = key_of(result.id, *requests)
        replies.append(Reply(bytes.fromhex(asked["digest"]), receipt, requests, int(asked["count"]), not cut))
    if not replies and not reading.failures:
        raise UsageError(f"{', '.join(map(str, paths))} holds no result of a Planfold batch. {_advice(reading)}")
    loaded = set(map(key_of, documents))
    reading.for_other_tools = sum(reply.digest not in loaded for reply in replies)
    reading.replies, reading.requests = examples.keep_replies(replies)
    reading.repeated = len(replies) - reading.replies
    return reading


def _requests(reply: AIMessage) -> tuple[list[str], str | None]:
    """The whole ones, and why the reply ended early if it did."""
    if is_declined(cut := why_cut(reply)):
        return [], cut
    return read_list(reply.text.rpartition("\n")[0] if cut else reply.text), cut


def _advice(reading: Reading) -> str:
    if reading.foreign:
        return "Its ids come from another program, or from a later Planfold."
    if reading.unreadable:
        return "Give the files as the service wrote them: UTF-8, with one JSON object a line."
    return "Give the service's output and error files, not the input."


def _results(paths: Sequence[Path], reading: Reading) -> Iterator[Result]:
    for file in dict.fromkeys(file for path in paths for file in _files(path)):
        try:
            with file.open("rb") as lines:
                for number, line in enumerate(lines, 1):
                    try:
                        yield from filter(None, map(read_result, _values(line.decode("utf-8-sig"))))
                    except (ValueError, RecursionError):
                        reading.unreadable.setdefault(file, []).append(number)
        except OSError as error:
            raise UsageError(f"Cannot read {file}: {error.strerror}. Name a result file or its folder.") from None


def _files(path: Path) -> list[Path]:
    if not path.is_dir():
        return [path]
    return sorted(file for file in path.rglob("*") if file.name.endswith(_SUFFIXES) and file.is_file())


def _values(line: str) -> Iterator[Any]:
    """There are two where files were joined and the first had no final newline."""
    while line := line.strip():
        value, end = _DECODER.raw_decode(line)
        yield from value if isinstance(value, list) else [value]
        line = line[end:]
