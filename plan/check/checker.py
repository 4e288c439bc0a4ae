"""Turns a plan's text into checked steps, statement by statement as it arrives."""

import ast
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from itertools import chain, count
from typing import Any, cast

from ...configs import Settings
from ..errors import LimitError, PlanError, as_plan_error
from ..interpret.builtins import BUILTINS
from ..interpret.footprint import footprint
from ..parse.notation import Notation
from ..parse.reader import Reader, Statement
from ..syntax import ENDINGS, LLM, Kind, Step, Tool
from .arguments import prepare_arguments
from .dependencies import note_dependencies
from .inspection import Inspection, Names
from .parameters import assigned_names, with_values

MAX_ERRORS = 10


class Checker:
    """Reads one plan. Steps come out until the first error; later statements are still checked, for the repair."""

    def __init__(
        self,
        tools: Mapping[str, Tool],
        settings: Settings,
        known: Iterable[str] = (),
        values: Mapping[str, Any] | None = None,
        is_gated: Callable[[Tool], bool] = lambda tool: False,
        *,
        is_code: bool = False,
        has_llm: bool = True,
    ) -> None:
        """`known` names earlier results, and `values` holds a saved plan's parameters. `is_code` allows no prose."""
        self.prose: dict[int, str] = {}  # Lines that parse, but are only words.
        self.steps: list[Step] = []
        self.errors: list[PlanError] = []
        self._tools = tools
        self._values = values or {}
        self._is_gated = is_gated
        self._names = Names({name: frozenset([name]) for name in known})
        self._reader = Reader(settings.max_plan_chars, is_code=is_code)
        self._notation = Notation(self._names.needs, settings.max_nesting)
        self._step_names: set[str] = set()
        self._ending: Kind | None = None
        self._gave_up = False
        self._has_llm = has_llm

    def feed(self, chunk: str) -> list[Step]:
        return self._read(self._reader.feed(chunk))

    def close(self) -> list[Step]:
        steps = self._read(self._reader.close())
        self.errors += [error for name, error in self._names.awaited.items() if name not in self._names.needs]
        return steps

    def _read(self, statements: Iterator[Statement]) -> list[Step]:
        before = len(self.steps)
        try:
            while not self._gave_up and (statement := next(statements, None)):
                self._statement(statement)
                self._gave_up = len(self.errors) >= MAX_ERRORS
        except LimitError as error:
            self.errors.append(error)
            self._gave_up = True
        return self.steps[before:]

    def _statement(self, statement: Statement) -> None:
        try:
            if statement.may_be_prose and self._is_prose(ast.parse(statement.text, "<plan>")):
                self.prose[statement.line] = statement.text
                return
            for node in self._notation.parse(statement.text):
                step = self._step(self._with_values(node), statement)
                if step and not self._has_llm and any(site.tool is LLM for site in step.sites.values()):
                    raise PlanError("llm() is not available. Print the values, and read them yourself.")
                if step and not self.errors:
                    self.steps.append(step)
        except (PlanError, RecursionError) as cause:
            self.errors.append(error := as_plan_error(cause))
            error.line = statement.line
        for error in self._names.awaited.values():
            error.line = error.line or statement.line

    def _is_prose(self, tree: ast.Module) -> bool:
        """Words such as "It is not" parse too. They call nothing that exists, and name what is not defined."""
        match tree.body:
            case [ast.Expr() | ast.AnnAssign(value=None) as line]:
                nodes = list(ast.walk(line))
                defined = self._names.needs
            case _:
                return False
        if any(isinstance(node, ast.NamedExpr) for node in nodes):
            return False
        called = {
            part.id for n in nodes if isinstance(n, ast.Call) for part in ast.walk(n.func) if type(part) is ast.Name
        }
        if any(name in self._tools or name in BUILTINS or name in defined or name == "llm" for name in called):
            return False
        names = {node.id for node in nodes if isinstance(node, ast.Name)}
        return self._ending is not None or not (self.steps and names and names <= defined.keys())

    def _with_values(self, node: ast.stmt) -> ast.stmt:
        if not self._values:
            return node
        changed = assigned_names(node) | {name for name, _ in footprint([node], {}).mutates}
        if clash := changed & self._values.keys():
            raise PlanError(f"'{min(clash)}' is a parameter, so a step cannot change it. Copy it under another name.")
        return with_values(node, self._values)

    def _step(self, node: ast.stmt, statement: Statement) -> Step | None:
        names = self._names
        kind = self._kind(node)
        if self._ending and kind == "join":
            return None
        if self._ending and not (self._ending == kind == "find_tools"):
            raise PlanError(f"This step comes after {self._ending}(), which ends the plan. Move that to the end.")
        if kind != "value":
            self._ending = kind
            node = ast.Expr(cast(ast.Expr, node).value)
        assigned = footprint([node], {})
        if jumps := assigned.exits - {"stop"}:
            raise PlanError(f"`{min(jumps)}` cannot stand here. To finish, use answer(value).")
        first = getattr(cast(ast.Assign, node).targets[0], "id", None) if isinstance(node, ast.Assign) else None
        unnamed = f"E{len(self._step_names) + 1}" if isinstance(node, ast.Expr) else type(node).__name__.lower()
        name = self._free_name(kind if kind != "value" else first or min(assigned.assigns, default=unnamed), node)
        self._step_names.add(name)
        known_before = {read for read in assigned.reads if read in names.needs}
        try:
            (inspection := Inspection(node, names, self._tools, self._is_gated)).check()
        except PlanError:  # A faulty step still defines its names, or each later use would be reported too.
            names.needs |= dict.fromkeys([*assigned.assigns, name], frozenset())
            raise
        if isinstance(node, ast.Expr) and node.value in inspection.calls:  # Later plans may want its result.
            node = ast.Assign([ast.Name(name, ast.Store())], node.value, lineno=1)
            inspection.shapes[name] = inspection.last_shape
        source = _source(node) or statement.text
        touched = footprint([node], inspection.sites)
        needs = note_dependencies(name, touched, names.needs, is_assignment=isinstance(node, ast.Assign))
        prepare_arguments(inspection.sites, inspection.calls)
        for bound in touched.assigns:
            names.shapes.pop(bound, None)
        names.shapes |= {bound: inspection.shapes[bound] for bound in touched.assigns & inspection.shapes.keys()}
        mutates = bool(assigned.mutates) or assigned.mutates_arguments or not isinstance(node, ast.Assign | ast.Expr)
        binds = sorted(touched.assigns | {changed for changed, _ in touched.mutates if changed in names.needs})
        return Step(
            name,
            statement.line,
            source,
            kind,
            node,
            binds,
            frozenset(known_before & touched.reads),
            needs,
            inspection.sites,
            mutates,
        )

    def _kind(self, node: ast.stmt) -> Kind:
        match node:
            case ast.Expr(value=ast.Call(func=ast.Name(id=name))) | ast.Assign(value=ast.Call(func=ast.Name(id=name))):
                return cast(Kind, name) if name in ENDINGS and name not in self._names.functions else "value"
        return "value"

    def _free_name(self, name: str, node: ast.stmt) -> str:
        taken = self._names.needs if isinstance(node, ast.Expr) else ()
        names = chain([name], (f"{name}_{number}" for number in count(len(self._step_names) + 1)))
        return next(free for free in names if free not in self._step_names and free not in taken)


def check_plan(
    text: str, tools: Mapping[str, Tool], settings: Settings, values: Mapping[str, Any] | None = None
) -> Checker:
    checker = Checker(tools, settings, (), values)
    checker.feed(text)
    checker.close()
    return checker


def _source(node: ast.stmt) -> str | None:
    with suppress(ValueError):  # Python 3.11 cannot write every nested f-string.
        return ast.unparse(node)
