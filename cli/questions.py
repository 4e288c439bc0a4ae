"""Shows the questions that tools ask with `interrupt()`, and reads their answers."""

import json
from contextlib import suppress
from typing import Any

from jsonschema import Draft202012Validator
from langgraph.types import Interrupt
from referencing import Registry

from ..configs import UsageError
from ..tools.core.asking import ELICITATION, REFUSALS
from .asking import read_line
from .plain import say

_AS_JSON = "json:"


def show_question(question: Interrupt) -> None:
    value = question.value
    if _is_from_a_server(question):
        say(f"The MCP server '{value['server']}' asks, for {value['tool']}: {value['message']}")
        if "url" in value:
            say(f"  It wants you to open {value['url']}")
        fields = json.dumps(_form(question).get("properties") or {}, ensure_ascii=False)
        return say(f"  Answer accept, decline or cancel.{f' Its form has the fields {fields}' * (fields != '{}')}")
    say(f"A tool asks: {value if isinstance(value, str) else json.dumps(value, ensure_ascii=False, default=str)}")
    if question.response_schema:
        say(f"  The answer must fit {json.dumps(question.response_schema, ensure_ascii=False)}")


def ask_question(question: Interrupt) -> Any:
    """Raises EOFError if the user closes the input."""
    show_question(question)
    if _is_from_a_server(question):
        return _fill_in(_form(question))
    while True:
        try:
            return read_answer(read_line("Answer: "), question)
        except UsageError as error:
            say(error)


def _is_from_a_server(question: Interrupt) -> bool:
    value = question.value
    return isinstance(value, dict) and value.get("type") == ELICITATION and {"server", "tool", "message"} <= set(value)


def _form(question: Interrupt) -> dict[str, Any]:
    schema: Any = question.response_schema or {}
    return schema.get("anyOf", [{}])[0]


def _fill_in(form: dict[str, Any]) -> Any:
    while (action := read_line("accept, decline or cancel: ").strip().lower()) not in ("accept", *REFUSALS):
        pass
    if action != "accept" or not form.get("properties"):
        return action
    required = form.get("required") or ()
    given = {name: _ask_field(name, field, name in required) for name, field in form["properties"].items()}
    return {name: value for name, value in given.items() if value is not None}


def _ask_field(name: str, field: dict[str, Any], is_required: bool) -> Any:
    validator = Draft202012Validator(field, registry=Registry())
    while True:
        typed = read_line(f"{field.get('title') or name}: ")
        if not typed and ("default" in field or not is_required):
            return field.get("default")
        readings = [typed, {"y": True, "yes": True, "n": False, "no": False}.get(typed.strip().lower(), typed)]
        with suppress(ValueError, RecursionError):
            readings.append(json.loads(typed))
        for reading in (*readings, [part.strip() for part in typed.split(",")]):
            if validator.is_valid(reading):
                return reading
        say(f"That does not fit {json.dumps(field, ensure_ascii=False)}")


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
