"""Turns a plan's text into checked steps, statement by statement as it arrives."""

import ast
from collections.abc import Iterable, Iterator, Mapping
from typing import Any, cast

from ..configs import Settings
from .calls import ENDINGS, CallResolver
from .errors import LimitError, PlanError, clip
from .expressions import ExpressionChecker, Facts, SiteCounter, bound_names
from .notation import Notation
from .parameters import assigned_names, with_values
from .splitter import Splitter, Statement
from .syntax import Kind, Step, Tool

MAX_ERRORS = 10


class Checker:
    """Reads one plan. Steps come out until the first error; later statements are still checked, for the repair."""

    def __init__(
        self,
        tools: Mapping[str, Tool],
        settings: Settings,
        known: Iterable[str] = (),
        values: Mapping[str, Any] | None = None,
    ) -> None:
        """`known` names earlier results, and `values` holds a saved plan's parameters."""
        self._values = values or {}
        self.steps: list[Step] = []
        self.errors: list[PlanError] = []
        self._names = {name: Facts(needs=frozenset([name])) for name in known}
        self._splitter = Splitter(settings.max_plan_chars)
        self._notation = Notation(self._names, settings.max_nesting)
        self._resolver = CallResolver(tools)
        self._counter = SiteCounter()
        self._step_names: set[str] = set()
        self._ending: Kind | None = None
        self._gave_up = False

    @property
    def prose(self) -> str:
        return "\n".join(self._splitter.prose).strip()

    def feed(self, chunk: str) -> list[Step]:
        return self._read(self._splitter.feed(chunk))

    def close(self) -> list[Step]:
        return self._read(self._splitter.close())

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
            for node in self._notation.parse(statement.text):
                step = self._step(self._with_values(node), statement)
                if step and not self.errors:
                    self.steps.append(step)
        except PlanError as error:
            error.line = statement.line
            self.errors.append(error)

    def _with_values(self, node: ast.stmt) -> ast.stmt:
        if not self._values:
            return node
        if clash := assigned_names(node) & self._values.keys():
            raise PlanError(f"'{min(clash)}' is a parameter, so a step cannot assign to it. Use another name.")
        return with_values(node, self._values)

    def _step(self, node: ast.stmt, statement: Statement) -> Step | None:
        targets: list[ast.expr]
        targets, value = _assignment(node)
        kind = _kind(value)
        if self._ending and kind == "join":
            return None
        if self._ending and not (self._ending == kind == "find_tools"):
            raise PlanError(f"This step comes after {self._ending}(), which ends the plan. Move that to the end.")
        if kind != "value":
            self._ending, targets, value = kind, [], _ending_value(kind, cast(ast.Call, value))
        elif not targets:
            targets = [ast.Name(self._free_name(f"E{len(self._step_names) + 1}", self._names), ast.Store())]
        binds = [name for target in targets for name in bound_names(target, Facts())]
        name = self._free_name(binds[0] if binds else kind, self._step_names)
        self._step_names.add(name)
        checker, facts = ExpressionChecker(name, self._names, self._resolver, self._counter), Facts()
        try:
            facts = checker.check(value, {})
        finally:  # A faulty step still defines its names, or each later use would be reported too.
            needs = frozenset([name]) if checker.sites else facts.needs
            for target in targets:
                self._names |= bound_names(target, Facts(facts.shape, needs))
        waits_for = facts.needs.union(*(site.needs for site in checker.sites.values())) - {name}
        line, source = statement.line, _source(kind, targets, value) or statement.text
        return Step(name, line, source, kind, value, targets, binds, frozenset(checker.reads), waits_for, checker.sites)

    def _free_name(self, name: str, taken: Mapping[str, Facts] | set[str]) -> str:
        while name in taken:
            name = f"{name}_{len(self._step_names) + 1}"
        return name


def check_plan(
    text: str, tools: Mapping[str, Tool], settings: Settings, values: Mapping[str, Any] | None = None
) -> Checker:
    checker = Checker(tools, settings, (), values)
    checker.feed(text)
    checker.close()
    return checker


def _assignment(node: ast.stmt) -> tuple[list[ast.expr], ast.expr]:
    match node:
        case ast.Assign():
            return node.targets, node.value
        case ast.AnnAssign(value=ast.expr() as value):
            return [node.target], value
        case ast.AugAssign(target=ast.Name(id=name)):
            return [node.target], ast.BinOp(ast.Name(name), node.op, node.value)
        case ast.Expr() if any(isinstance(part, ast.Call) for part in ast.walk(node)):
            return [], node.value
    written = clip(ast.unparse(node).partition("\n")[0], 80)
    raise PlanError(
        f"`{written}` is not a step. A plan has only `name = expression` and calls: no imports, blocks or definitions. "
        "Use a comprehension for a loop, and answer(value) to finish."
    )


def _kind(value: ast.expr) -> Kind:
    called = value.func.id if isinstance(value, ast.Call) and isinstance(value.func, ast.Name) else ""
    return cast(Kind, called) if called in ENDINGS else "value"


def _ending_value(kind: Kind, call: ast.Call) -> ast.expr:
    arguments = [*call.args, *(keyword.value for keyword in call.keywords)]
    if kind == "join":
        return ast.Tuple(arguments)
    if len(arguments) != 1:
        raise PlanError(f"{kind}() takes one value.")
    return arguments[0]


def _source(kind: Kind, targets: list[ast.expr], value: ast.expr) -> str:
    if kind == "value":
        node = ast.Assign(targets, value, lineno=1)
    else:
        node = ast.Call(ast.Name(kind), value.elts if kind == "join" and isinstance(value, ast.Tuple) else [value], [])
    try:
        return ast.unparse(node)
    except ValueError:  # Python 3.11 cannot write every nested f-string.
        return ""
