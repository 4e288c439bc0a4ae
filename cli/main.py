"""The `planfold` command. Only argparse is imported until a command runs, so that help is instant."""

import importlib
import os
import sys
import warnings
from argparse import Namespace
from collections.abc import Sequence

from .arguments import make_parser
from .plain import say

INTERRUPTED = 130


def main(arguments: Sequence[str] | None = None) -> int:
    args = make_parser().parse_args(arguments)
    try:
        with warnings.catch_warnings():
            warnings.showwarning = lambda message, *rest, **named: say(f"Warning: {message}")
            return _run(args)
    except KeyboardInterrupt:
        say("Stopped.")
        return INTERRUPTED
    except BrokenPipeError:  # The reader, such as `head`, has had enough.
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 1


def _run(args: Namespace) -> int:
    from ..configs import PlanfoldError, UsageError
    from ..configs.secrets import Redactor

    module, _, function = args.handler.partition(":")
    try:
        return getattr(importlib.import_module(f".{module}", __package__), function)(args)
    except (PlanfoldError, UsageError) as error:
        say(Redactor()(f"planfold: {error}"))
        return 2 if isinstance(error, UsageError) else 1
