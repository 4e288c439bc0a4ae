"""The `planfold` command. Only argparse is imported until a command runs, so that help is instant."""

import gc
import importlib
import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, nullcontext

from .arguments import make_parser
from .plain import say

INTERRUPTED = 130
_NEW_OBJECTS = 20_000  # Between searches for cycles. At Python's 700, they take a fifth of a large job's time.


def main(arguments: Sequence[str] | None = None) -> int:
    args = make_parser().parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *rest, **named: say(f"Warning: {message}")
            return _run(args, owns_process=arguments is None)
    except KeyboardInterrupt:
        say("Stopped.")
        return INTERRUPTED
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


@contextmanager
def _never_collected() -> Iterator[None]:
    """What libraries define lasts as long as the process, so searching it for cycles, here or at exit, is waste."""
    gc.disable()
    try:
        yield
    finally:
        gc.freeze()
        gc.set_threshold(_NEW_OBJECTS)
        gc.enable()


def _run(args: Namespace, owns_process: bool) -> int:
    module, _, function = args.handler.partition(":")
    with _never_collected() if owns_process else nullcontext():
        from ..configs import PlanfoldError, UsageError
        from ..configs.secrets import Redactor

        handler = getattr(importlib.import_module(f".{module}", __package__), function)
    try:
        return handler(args)
    except (PlanfoldError, UsageError) as error:
        say(Redactor().error(f"planfold: {error}"))
        return 2 if isinstance(error, UsageError) else 1
