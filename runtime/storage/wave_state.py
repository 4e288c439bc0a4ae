"""What is stored of a wave: the calls that went to LangChain in one message, and whose results are awaited."""

import json
from typing import Any

from pydantic import BaseModel

from ...configs.secrets import Redactor
from ...plan.exact_arguments import argument_key, arguments_of, with_exact
from ...plan.ledger import Task, call_key
from ...plan.storing import dump_value
from .shown import shown, storable


class WaveCall(BaseModel):
    task: str
    key: str = ""
    """Of the tool and the arguments in the message. Empty for a call that the model made itself."""
    is_write: bool = True
    is_in_row: bool = False
    exact: str = ""
    """The arguments that the message holds in another form, such as bytes or a secret."""

    is_refused: bool = False
    """Whether it is a call of the model's own that is held, where nobody can approve it."""

    def restored(self, args: dict[str, Any]) -> dict[str, Any]:
        return with_exact(args, self.exact)


class WaveState(BaseModel):
    calls: dict[str, WaveCall] = {}
    """By the id that each has in the message."""
    edited_plans: list[str] = []
    """The plans of whose results a hook has changed one, after the plan had used it."""


def as_wave_call(task: Task, redact: Redactor) -> tuple[WaveCall, dict[str, Any]]:
    """With the arguments for the message: whole, but without the environment's secrets, since messages are stored."""
    try:
        args = storable(redact(json.dumps(task.args)))
    except ValueError:  # The secret was a number.
        args = {name: shown(value, redact, len(repr(value))) for name, value in task.args.items()}
    real = arguments_of(task)
    exact = {argument_key(name, value): real[name] for name, value in args.items() if repr(value) != repr(real[name])}
    call = WaveCall(
        task=task.id,
        key=call_key(task.tool, args),
        is_write=task.effect != "read",
        is_in_row=task.row is not None,
        exact=dump_value(exact) if exact else "",
    )
    return call, args
