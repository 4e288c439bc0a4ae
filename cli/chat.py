"""`planfold chat`."""

import sys
from argparse import Namespace

from ..configs import PlanfoldError, UsageError
from .asking import read_line
from .driver import Driver
from .history import History
from .plain import say
from .setup import prepare, read_request

_GOODBYES = ("exit", "quit", "/exit", "/quit")


def chat(args: Namespace) -> int:
    code = 0
    with Driver(args, History().find(args.id) if args.id else None) as driver:
        prepare(driver.index, driver.settings)
        say(f"Conversation {driver.run.id}. Type exit or press Ctrl-D to leave.")
        while (line := _next_line()) is not None and line.lower() not in _GOODBYES:
            if not line.strip("-"):
                continue
            try:
                code = driver.start({"messages": [("user", read_request(line))]})
            except (PlanfoldError, UsageError) as error:  # One failed turn does not end a conversation.
                say(error)
                code = 1
                continue
            if driver.run.record["status"] == "paused":  # A further message would drop the waiting calls.
                break
    return code


def _next_line() -> str | None:
    try:
        return read_line("\n> " if sys.stdin.isatty() else "").strip()
    except EOFError:
        return None
