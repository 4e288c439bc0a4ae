"""Values as messages and the run record hold them: as JSON, without secrets, and cut if they are long."""

import json
import re
from typing import Any

from ...configs.secrets import Redactor
from ...plan.ledger import Task
from ...plan.values import to_text
from ...prompts.excerpt import excerpt

_ARGUMENT_BYTES = 20_000
_RESULT_BYTES = 4_000
_UNUSUAL = re.compile(r"\\u|NaN|Infinity")


def shown_arguments(redact: Redactor, task: Task) -> dict[str, Any]:
    if len(text := json.dumps(task.args)) < _RESULT_BYTES and not _UNUSUAL.search(text) and redact(text) == text:
        return storable(text)
    return {name: shown(value, redact, _ARGUMENT_BYTES) for name, value in task.args.items()}


def shown(value: Any, redact: Redactor, limit: int = _RESULT_BYTES) -> Any:
    if isinstance(value, float):
        return storable(json.dumps(value))
    if value is None or (isinstance(value, int) and abs(value) < 10**6):  # No secret.
        return value
    if isinstance(data := excerpt(value, limit, redact=redact), str) or isinstance(value, str):
        return to_text(data)
    text = redact(json.dumps(data))
    try:
        return storable(text)
    except ValueError:  # The secret was a number.
        return text


def _integer(digits: str) -> int | str:
    return int(digits) if len(digits) <= 18 or (len(digits) <= 20 and -(2**63) <= int(digits) < 2**64) else digits


storable = json.JSONDecoder(parse_int=_integer, parse_constant=str).decode
"""Reads JSON with NaN, infinity and each integer beyond 64 bits as text, since not every store can hold them."""
