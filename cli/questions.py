"""Shows the questions that tools ask with `interrupt()`, and reads their answers."""

import json
from typing import Any

from jsonschema import Draft202012Validator
from langgraph.types import Interrupt
from referencing import Registry

from ..configs import UsageError
from .asking import read_line
from .plain import say

_AS_JSON = "json:"


def show_question(question: Interrupt) -> None:
    value = question.value
    say(f"A tool asks: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)}")
    if question.response_schema:
        say(f"  The answer must fit {json.dumps(question.response_schema, ensure_ascii=False)}")


def ask_question(question: Interrupt) -> Any:
    """Raises EOFError if the user closes the input."""
    show_question(question)
    while True:
        try:
            return read_answer(read_line("Answer: "), question)
        except UsageError as error:
            say(error)


def read_answer(typed: str, question: Interrupt) -> Any:
    """Text stays text, unless it is marked as JSON or the question's schema will not have it."""
    schema: Any = question.response_schema
    is_marked = typed.startswith(_AS_JSON)
    if not is_marked and (not schema or Draft202012Validator(schema, registry=Registry()).is_valid(typed)):
        return typed
    try:
        return json.loads(typed.removeprefix(_AS_JSON))
    except (ValueError, RecursionError) as error:
        if is_marked:
            raise UsageError(
                f"What follows '{_AS_JSON}' is not JSON: {error}. Write it like {_AS_JSON}[1, true]."
            ) from None
        return typed  # The agent refuses it, in the schema's words.
