"""Cuts a model's streamed reply into statements, leaving out prose and fences."""

import ast
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field

from ..errors import LimitError

LABEL = r"(?:#E|\$)(\d{1,6})\s*=(?!=)\s*|(?:Step\s+)?(\d{1,6})(?:[.):]\s*|\s+)"
_TARGET = r"[(\[]?\*?[^\W\d]\w*(?:\[[^\]]*\]|\.\w+)*[)\]]*"
_ASSIGNMENT = rf"{_TARGET}(?:,\s*{_TARGET})*,?(?::\s*(?:int|float|str|bool|list|dict)\S*)?\s*[-+*/|&%^]?[*/]?=(?!=)"
_CALL = r"[^\W\d][\w.]*\("
_BLOCK = r"(?:for|while|if|elif|else|try|except|finally|def|class|with|match|async)\b[^:]*:|@\w"
_STATEMENT = re.compile(rf"(?:#E|\$)\d+\s*=|(?:{LABEL})?(?:{_ASSIGNMENT}|{_CALL})|(?:{LABEL})\w+\[|{_BLOCK}|[\[{{]")
# Not Python, but plainly meant as a step, such as `let x = f(1)`. It is reported, not dropped.
_NEAR_STATEMENT = re.compile(rf"(?:\S+\s+){{0,3}}\(?{_CALL}.+\);?$")
_BRACKETED = re.compile(rf"(?:{LABEL})[\w.-]+\[")
_INLINE_STEP = re.compile(r"(?=#E\d+\s*=\s*[\w.-]+[\[(])")
_REMARK = re.compile(r"\W*(?:Plan|Thought|Note|Reasoning|Observation)\b\W*:|#(?!E\d+\s*=)")
_DECORATION = re.compile(r"(?:[-*]\s+)?(?:Action:\s*)?(?:`([^`]+)`$)?")
_TOKEN = re.compile(r"""\\.?|\"\"\"|'''|["'()\[\]{}]|#(?!E\d)""")
_KEYWORD = re.compile(r"(?:for|while|if|def|class|with|match|assert|raise|del|return|import|from|not|await)\b|\(")
_CLAUSE = re.compile(r"(?:elif|else|except|finally)\b")
_IN_WORDS = re.compile(r"(?:If|Else|Otherwise|While|Unless|When|For each|For every)\b.*:$")
_LOOKAHEAD = 400


@dataclass(frozen=True)
class Statement:
    line: int
    text: str
    may_be_prose: bool = False  # It parses, but so does "Paris (France)".


@dataclass
class _Open:
    """A statement whose brackets or quotes have not closed yet."""

    line: int
    bracketed: bool
    may_be_prose: bool = False
    parts: list[str] = field(default_factory=list)
    depth: int = 0
    quote: str = ""

    def extend(self, text: str) -> bool:
        """Add a line, and say whether the statement is now whole."""
        if self.bracketed:  # `Search[it's raw text]`: only square brackets count.
            self.depth += text.count("[") - text.count("]")
        else:
            text = self._scan(text)
        continued = text.endswith("\\") and not self.bracketed
        # Models put real line breaks inside one-line strings.
        self.parts.append(text + ("\\n" if len(self.quote) == 1 and not continued else "\n"))
        return self.depth <= 0 and not continued and len(self.quote) != 3

    def _scan(self, text: str) -> str:
        for match in _TOKEN.finditer(text):
            token = match.group()
            if self.quote:
                self.quote = "" if token.startswith(self.quote) else self.quote
            elif token == "#":
                return text[: match.start()]
            elif token[0] in "\"'":
                self.quote = token
            else:
                self.depth += (token in "([{") - (token in ")]}")
        return text


class Reader:
    """Any chunking of the same text gives the same statements, because only whole lines are read."""

    def __init__(self, max_chars: int, *, is_code: bool = False) -> None:
        self.prose: dict[int, str] = {}  # The lines left out, by number, apart from comments and the papers' remarks.
        self._max_chars = max_chars
        self._chars = self._line = 0
        self._partial: list[str] = []
        self._open: _Open | None = None
        self._block: list[_Open] = []  # A compound statement's lines so far.
        self._indent = 0  # Of the statement in hand.
        self._fenced = is_code
        self._last_prose = ""

    @property
    def is_in_string(self) -> bool:
        return bool(self._open and len(self._open.quote) == 3)

    @property
    def is_in_block(self) -> bool:
        return bool(self._open or self._block)

    def feed(self, chunk: str) -> Iterator[Statement]:
        self._chars += len(chunk)
        if self._chars > self._max_chars:
            raise LimitError(f"The plan is longer than {self._max_chars:,} characters (max_plan_chars). Shorten it.")
        *ends, rest = chunk.split("\n")
        for end in ends:
            line = "".join([*self._partial, end])
            self._partial.clear()
            yield from self._read_line(line.removesuffix("\r"))
        self._partial.append(rest)

    def close(self) -> Iterator[Statement]:
        yield from self._read_line("".join(self._partial).removesuffix("\r"))
        yield from self._finish()
        yield from self._finish_block()

    def _read_line(self, line: str) -> Iterator[Statement]:
        self._line += 1
        if self._open:
            if self._open.extend(line):
                yield from self._finish()
            return
        line = line.removeprefix("\ufeff").replace("<END_OF_PLAN>", "")
        bare = line.lstrip()
        indent = len(line) - len(bare)
        if self._block:
            if not bare or (bare.startswith("#") and not bare.startswith("#E")):
                return
            if not bare.startswith("```") and (indent > self._indent or _CLAUSE.match(bare)):
                yield from self._begin(line)
                return
            yield from self._finish_block()
        text = _undecorated(bare)
        lead_in = self._last_prose
        is_deeper = indent > self._indent
        if bare:
            self._indent = indent
            self._last_prose = ""
        if text.startswith("```") and text.count("```") == 1:
            self._fenced = not self._fenced
        elif self._is_statement(text) and not _BRACKETED.match(text):
            if is_deeper and _IN_WORDS.match(lead_in):  # A condition in words is reported, never passed over.
                yield Statement(self._line - 1, lead_in)
            yield from self._begin(text)
        elif _is_python(text):
            yield from self._begin(text, may_be_prose=True)
        elif text and (text.startswith("#E") or not text.startswith("#")):
            self._last_prose = text.rstrip()
            # ReWOO planners put `Plan: ... #E1 = Tool[...]` on one line.
            pieces = list(filter(self._is_statement, _INLINE_STEP.split(text)))
            if not (pieces or _REMARK.match(text[:_LOOKAHEAD])):
                self.prose[self._line] = text
            for piece in pieces:
                yield from self._finish()
                yield from self._begin(piece)

    def _is_statement(self, text: str) -> bool:
        head = text[:_LOOKAHEAD].rstrip()
        if not head or _REMARK.match(head):
            return False
        if self._fenced or _STATEMENT.match(head) or _NEAR_STATEMENT.match(head):
            return True
        return bool(_KEYWORD.match(head)) and not _Open(0, bracketed=False).extend(text)  # It goes on below.

    def _begin(self, text: str, *, may_be_prose: bool = False) -> Iterator[Statement]:
        self._open = _Open(self._line, not self._block and bool(_BRACKETED.match(text)), may_be_prose)
        if self._open.extend(text):
            yield from self._finish()

    def _finish(self) -> Iterator[Statement]:
        if not (statement := self._open):
            return
        self._open = None
        text = "".join(statement.parts).strip()
        if self._block or (re.match(_BLOCK, text) or (_KEYWORD.match(text) and text.endswith(":"))):
            self._block.append(statement)
        else:
            yield Statement(statement.line, text, statement.may_be_prose)

    def _finish_block(self) -> Iterator[Statement]:
        if block := self._block:
            self._block = []
            (first, *rest) = ("".join(line.parts) for line in block)
            yield Statement(block[0].line, "".join([first, *(line[self._indent :] for line in rest)]).strip())


def _is_python(text: str) -> bool:
    if _REMARK.match(text[:_LOOKAHEAD]) or len(text) > 100 * _LOOKAHEAD:
        return False
    with suppress(SyntaxError, ValueError, RecursionError, MemoryError):
        return bool(ast.parse(text, "<plan>").body)
    return False


def _undecorated(text: str) -> str:
    """A step may come as a bullet, or between backticks."""
    if text.startswith("```") and text.rstrip().endswith("```") and text.count("```") == 2:
        return text.rstrip().strip("`").removeprefix("python ").strip()
    match = _DECORATION.match(text)
    return (match[1] or text[match.end() :]) if match else text
