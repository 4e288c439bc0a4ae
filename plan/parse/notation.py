"""Reads a statement into Python's syntax tree. The papers' notations give the same, with `#E1` and `$1` as `E1`."""

import ast
import re
import warnings
from collections.abc import Container

from ..errors import LimitError, PlanError, clip
from .reader import LABEL

_LABEL = re.compile(LABEL)
_BRACKETED = re.compile(r"([\w.-]+)\[(.*)\][^\]]*", re.DOTALL)
_STRING = r"\"\"\"(?:\\.|[^\\])*?\"\"\"|'''(?:\\.|[^\\])*?'''|\"(?:\\.|[^\"\\])*\"|'(?:\\.|[^'\\])*'"
# `$1.50` and `$1,000` are prices in any notation.
_REFERENCE = r"#E(\d{1,6})(?!\d)|\$\{(\d{1,6})\}|\$(\d{1,6})(?!\d|\.\d|,\d{3})"
_IN_TEXT = re.compile(_REFERENCE)
_IN_CODE = re.compile(rf"{_STRING}|#E(\d{{1,6}})|\$\{{(\d{{1,6}})\}}|\$(\d{{1,6}})", re.DOTALL)

warnings.filterwarnings("ignore", module="<plan>")  # Python's remarks on a plan's escapes and literals.


class Notation:
    """Reads the statements of one plan, in order."""

    def __init__(self, defined: Container[str], max_nesting: int) -> None:
        self._defined = defined
        self._max_nesting = max_nesting
        self._numbered = False
        self._taken_as_price: set[str] = set()

    def parse(self, text: str) -> list[ast.stmt]:
        label = _LABEL.match(text)
        if not label:
            statements = self._python(text)
            # After numbered steps, a closing `answer("#E3")` is in their notation too.
            return [self._fill(s) if self._numbered and isinstance(s, ast.Expr) else s for s in statements]
        self._numbered = True
        name = f"E{int(label[1] or label[2])}"
        body = text[label.end() :]
        if name in self._taken_as_price:
            raise PlanError(f"${name[1:]} is used before step {name[1:]}. Put this step before those that use it.")
        first, *others = self._bracketed(body) or self._python(body)
        if isinstance(first, ast.Expr | ast.Assign):
            targets = first.targets if isinstance(first, ast.Assign) else []
            first = ast.Assign([*targets, ast.Name(name, ast.Store())], first.value, lineno=1)
        return [self._fill(statement) for statement in (first, *others)]

    def _bracketed(self, body: str) -> list[ast.stmt]:
        match = _BRACKETED.fullmatch(body)
        if not match or match[1] in self._defined:
            return []
        text = match[2].strip()
        if re.fullmatch(r"\"[^\"]*\"", text):
            text = text[1:-1]
        return [ast.Expr(ast.Call(ast.Name(re.sub(r"\W", "_", match[1])), [ast.Constant(text)] if text else [], []))]

    def _python(self, text: str) -> list[ast.stmt]:
        code = _IN_CODE.sub(lambda m: f"E{int(m[m.lastindex])}" if m.lastindex else m[0], text)
        try:
            tree = ast.parse(code, "<plan>")
        except (RecursionError, MemoryError):
            raise self._too_deep() from None
        except (SyntaxError, ValueError) as error:
            raise PlanError(_syntax_message(text, error)) from None
        if not tree.body:
            raise PlanError(f"`{clip(text, 80)}` has no call after its label.")
        level: list[ast.AST] = [tree]
        for _ in range(self._max_nesting + 3):
            if not (level := [child for node in level for child in ast.iter_child_nodes(node)]):
                return tree.body
        raise self._too_deep()

    def _too_deep(self) -> LimitError:
        return LimitError(f"This step nests deeper than {self._max_nesting} levels (max_nesting). Split it into steps.")

    def _fill(self, statement: ast.stmt) -> ast.stmt:
        return _References(self._defined, self._taken_as_price).visit(statement)


class _References(ast.NodeTransformer):
    """Turns references inside strings into f-strings. Only the plan's own text is scanned, never a result."""

    def __init__(self, defined: Container[str], taken_as_price: set[str]) -> None:
        self._defined = defined
        self._taken_as_price = taken_as_price

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.expr:
        return ast.JoinedStr([p for part in node.values for p in self._parts(part)])

    def visit_Constant(self, node: ast.Constant) -> ast.expr:
        parts = self._parts(node)
        if len(parts) == 1 and isinstance(parts[0], ast.FormattedValue):
            return ast.Name(ast.unparse(parts[0].value), quoted=True)  # type: ignore[call-arg]  # "$1" keeps its type.
        return ast.JoinedStr(parts) if len(parts) > 1 else node

    def _parts(self, node: ast.expr) -> list[ast.expr]:
        if not (isinstance(node, ast.Constant) and isinstance(text := node.value, str)):
            return [node]
        parts: list[ast.expr] = []
        position = 0
        for match in _IN_TEXT.finditer(text):
            name = f"E{int(match[match.lastindex or 0])}"
            if match[3] and name not in self._defined and match[0] != text:
                self._taken_as_price.add(name)
                continue
            parts += [ast.Constant(text[position : match.start()]), ast.FormattedValue(ast.Name(name), -1, None)]
            position = match.end()
        parts.append(ast.Constant(text[position:]))
        return [part for part in parts if not (isinstance(part, ast.Constant) and part.value == "")]


def _syntax_message(text: str, error: Exception) -> str:
    cause = error.msg if isinstance(error, SyntaxError) else str(error)
    if "f-string" in cause:
        fix = "Inside an f-string's braces, use the other kind of quote and no backslash."
    elif re.search("[“”‘’]", text):
        fix = "Use straight quotes around strings."
    else:
        fix = "Write Python, such as name = tool(argument=value)."
    return f"`{clip(text, 80)}` does not parse: {cause}. {fix}"
