"""A tool as the planner reads it: a call with typed parameters, and all that its author wrote, as comments."""

import json
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from .shapes import References, Schema, escaped, required
from .spec import ToolSpec
from .type_text import TypeWriter

READ_MARK = "[read]"
_NEXT_LINE = "\n  # "


@dataclass(frozen=True)
class _Parts:
    call: str
    notes: list[str]


_written: WeakKeyDictionary[ToolSpec, _Parts] = WeakKeyDictionary()


def signature(spec: ToolSpec, *, description: str | None = None, marks_reads: bool = True) -> str:
    """Every line but the first is an indented comment, so that nothing in a tool's text can pass for another tool."""
    if spec not in _written:
        _written[spec] = _write(spec)
    parts = _written[spec]
    text = parts.call
    if marks_reads and spec.effect == "read":
        text += f" {READ_MARK}"
    about = commented(spec.description if description is None else description)
    if about:
        text += f" # {about}"
    return _NEXT_LINE.join([text, *parts.notes])


def commented(text: str, indent: str = "") -> str:
    """For the end of a comment. Its further lines become comments too."""
    return (_NEXT_LINE + indent).join(escaped(line.rstrip()) for line in text.strip().splitlines())


def _write(spec: ToolSpec) -> _Parts:
    try:
        parameters, notes = _parameters(spec)
    except RecursionError:
        parameters = list(spec.aliases)
        notes = [_as_json("parameters", spec.parameters)]
    call = f"{spec.plan_name}({', '.join(parameters)})"
    try:
        writer = TypeWriter(spec.returns or {}, inputs=False)
        result = writer.type(spec.returns, "result")
    except RecursionError:
        return _Parts(call, [*notes, _as_json("result", spec.returns)])
    return _Parts(call if result == "Any" else f"{call} -> {result}", notes + _lines(list(writer.notes)))


def _parameters(spec: ToolSpec) -> tuple[list[str], list[str]]:
    """The text of each, and the lines that say more about them."""
    writer = TypeWriter(spec.parameters, inputs=True)
    needed = required(spec.parameters)
    fields = spec.parameters["properties"]
    written = [writer.field(alias, fields[name], name in needed, alias) for alias, name in spec.aliases.items()]
    rest = dict(References(spec.parameters).resolve(spec.parameters))
    written += _other_names(spec, rest, writer)
    if rest.get("description") == spec.description:
        del rest["description"]
    writer.note(rest, "parameters")
    for key in ("type", "properties", "required", "additionalProperties"):
        rest.pop(key, None)
    rules = ", ".join(writer.rules(rest, ""))
    return written, _lines(list(writer.notes) + ([("parameters", rules)] if rules else []))


def _other_names(spec: ToolSpec, schema: Schema, writer: TypeWriter) -> list[str]:
    """As `**others`, for a tool that takes arguments under names of the caller's choice."""
    patterns = schema.get("patternProperties")
    kinds = [*(patterns.values() if isinstance(patterns, dict) else ()), schema.get("additionalProperties", False)]
    kinds = [kind for kind in kinds if kind is not False]
    if not kinds or not isinstance(spec.tool.args_schema, dict):
        return []  # A function's `**kwargs` is listed as a parameter already.
    kind = writer.type({"anyOf": kinds}, "others")
    return ["**others" if kind == "Any" else f"**others: {kind}"]


def _lines(notes: list[tuple[str, str]]) -> list[str]:
    """A description that several fields share is said once, after all their names."""
    paths: dict[str, list[str]] = {}
    for path, note in notes:
        paths.setdefault(note, []).append(path or "parameters")
    return [f"{', '.join(names)}: {commented(note, '  ')}" for note, names in paths.items()]


def _as_json(label: str, schema: Schema | None) -> str:
    """For a schema whose references multiply without end when they are written out."""
    return f"{label}, as JSON Schema: {escaped(json.dumps(schema, ensure_ascii=False, default=str))}"
