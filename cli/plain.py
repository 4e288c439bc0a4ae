"""Text for a terminal, in which nothing that a tool or a model wrote can act as a command."""

import json
import re
import sys
from typing import Any

# Control characters, and the marks that reorder text, which could disguise a call that awaits approval.
_ACTIVE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069\ud800-\udfff]")


def plain(text: object) -> str:
    return _ACTIVE.sub(lambda found: ascii(found[0])[1:-1], str(text).replace("\r\n", "\n"))


def one_line(text: object, width: int) -> str:
    line = plain(" ".join(str(text)[: 4 * width].split()))
    return line if len(line) <= width else f"{line[: width - 1]}…"


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'s' * (number != 1)}"


def duration(seconds: float) -> str:
    if seconds < 90:
        return f"{seconds:.1f} s" if seconds < 1 else f"{seconds:.0f} s"
    return f"{seconds / 60:.0f} min" if seconds < 90 * 60 else f"{seconds / 3600:,.1f} h"


def say(text: object = "") -> None:
    """Progress and errors go to stderr."""
    print(plain(text), file=sys.stderr, flush=True)


def show(text: object = "", end: str = "\n") -> None:
    """Results go to stdout."""
    encoding = sys.stdout.encoding or "utf-8"
    print(plain(text).encode(encoding, "backslashreplace").decode(encoding), end=end, flush=True)


def show_json(value: Any) -> None:
    print(json.dumps(value, indent=2), flush=True)
