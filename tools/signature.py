"""A tool as the planner reads it: a call with typed parameters, a comment, and a line of notes on the parameters."""

import re
from dataclasses import dataclass
from weakref import WeakKeyDictionary

from .shapes import Shapes, one_line, required
from .spec import ToolSpec


@dataclass(frozen=True, eq=False)
class _Budget:
    """Characters allowed to each part."""

    description: int
    parameters: int
    returns: int
    note: int
    notes: int


_FULL = _Budget(description=700, parameters=2000, returns=600, note=240, notes=1500)
_BRIEF = _Budget(description=160, parameters=600, returns=160, note=70, notes=280)
_WHOLE_DESCRIPTION = 3000
# Depth and width, tried in turn until the text fits.
_DETAIL = ((5, 100), (3, 60), (2, 40), (1, 40), (1, 20), (1, 10), (0, 10), (0, 3))
_FILLER = frozenset(re.findall(r"\w+", "a an the of to for in on by is be this that s name optional required specify"))
_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_a-zA-Z]+")
_written: WeakKeyDictionary[ToolSpec, dict[bool, str]] = WeakKeyDictionary()


def signature(spec: ToolSpec, *, brief: bool = False) -> str:
    """One line, and an indented second one if parameters need explaining. Nothing in a tool's text can add another."""
    texts = _written.setdefault(spec, {})
    if brief not in texts:
        texts[brief] = _write(spec, _BRIEF if brief else _FULL)
    return texts[brief]


def _write(spec: ToolSpec, budget: _Budget) -> str:
    parameters, notes = _parameters(spec, budget.parameters)
    text = f"{spec.plan_name}({parameters}){_returns(spec, budget.returns)}"
    is_essential = (spec.tool.metadata or {}).get("keep_description")  # As when it holds a database's schema.
    if description := _shorten(spec.description, _WHOLE_DESCRIPTION if is_essential else budget.description):
        text += f"  # {description}"
    useful = {path: note for path, note in notes.items() if _adds_something(note, path, spec.name)}
    if line := _notes(useful, budget):
        text += f"\n  # {line}"
    return text


def _parameters(spec: ToolSpec, limit: int) -> tuple[str, dict[str, str]]:
    needed = required(spec.parameters)
    written: dict[str, str] = {}
    notes: dict[str, str] = {}
    for depth, width in _DETAIL:
        shapes = Shapes(spec.parameters, depth, width, inputs=True)
        written = {
            alias: shapes.field(alias, spec.parameters["properties"][name], name in needed, alias)
            for alias, name in spec.aliases.items()
        }
        notes = shapes.notes
        if len(text := ", ".join(written.values())) <= limit:
            return text, notes
    kept = set()
    for alias in sorted(written, key=lambda alias: spec.aliases[alias] not in needed):
        # A call cannot be written without its required parameters, so they may overrun.
        if (limit := limit - len(written[alias]) - 2) >= (-_FULL.parameters if spec.aliases[alias] in needed else 0):
            kept.add(alias)
    shown = [text for alias, text in written.items() if alias in kept]
    text = ", ".join(shown if len(shown) == len(written) else [*shown, "..."])
    return text, {path: note for path, note in notes.items() if path in kept}


def _returns(spec: ToolSpec, limit: int) -> str:
    for depth, width in _DETAIL if spec.returns else ():
        text = Shapes(spec.returns or {}, depth, width, inputs=False).type(spec.returns)
        if len(text) <= limit:
            return "" if text == "Any" else f" -> {text}"
    return ""


def _notes(notes: dict[str, str], budget: _Budget) -> str:
    """Every note is shortened before any is dropped, and those on nested fields are dropped first."""
    line = ""
    paths = sorted(notes, key=lambda path: path.count("."))
    for limit in (budget.note, budget.note // 2, budget.note // 3):
        line = "; ".join(f"{path}: {_shorten(notes[path], max(limit, 40)).removesuffix('.')}" for path in paths[:80])
        if len(line) <= budget.notes:
            return line
    return line[: budget.notes].rpartition("; ")[0]


def _adds_something(note: str, path: str, tool_name: str) -> bool:
    """ "The owner of the repository" says nothing new about `owner` in `get_repository`."""
    known = [word.lower() for word in _WORD.findall(f"{path} {tool_name}")]
    words = {word.lower() for word in _WORD.findall(note[:200])} - _FILLER
    return any(not any(_same_word(word, other) for other in known) for word in words)


def _same_word(word: str, other: str) -> bool:
    return word == other or (min(len(word), len(other)) > 3 and (word.startswith(other) or other.startswith(word)))


def _shorten(text: str, limit: int) -> str:
    """Whole sentences where they fill a fair part of the limit, or else whole words."""
    text = one_line(text[: limit * 20])
    if len(text) <= limit:
        return text
    ends = [match.end() for match in re.finditer(r"(?<!e\.g)(?<!i\.e)[.!?](?= )|[。！？]", text[: limit + 1])]
    if ends and ends[-1] > limit // 4:
        return text[: ends[-1]]
    space = text.rfind(" ", limit // 2, limit)
    return f"{text[: space if space > 0 else limit]}…"
