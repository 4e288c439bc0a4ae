"""Cuts a model's streamed reply into statements, leaving out prose and fences."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field

from .errors import LimitError

LABEL = r"(?:#E|\$)(\d{1,6})\s*=(?!=)\s*|(?:Step\s+)?(\d{1,6})(?:[.):]\s*|\s+)"
_TARGET = r"[(\[]?\*?[^\W\d]\w*(?:\[[^\]]*\]|\.\w+)*[)\]]*"
_ASSIGNMENT = rf"{_TARGET}(?:,\s*{_TARGET})*,?(?::\s*(?:int|float|str|bool|list|dict)\S*)?\s*[-+*/|]?=(?!=)"
_CALL = r"[^\W\d][\w.]*\("
_BLOCK = r"(?:for|while|if|elif|else|try|except|def|class|with)\b[^:]*:|import \w|from \S+ import |(?:return|del) \w"
_STATEMENT = re.compile(rf"(?:#E|\$)\d+\s*=|(?:{LABEL})?(?:{_ASSIGNMENT}|{_CALL})|(?:{LABEL})\w+\[|{_BLOCK}|[\[{{]")
# Not Python, but plainly meant as a step, such as `let x = f(1)`. It is reported, not dropped.
_NEAR_STATEMENT = re.compile(rf"(?:\S+\s+){{0,3}}\(?{_CALL}.+\);?$")
_BRACKETED = re.compile(rf"(?:{LABEL})[\w.-]+\[")
_INLINE_STEP = re.compile(r"(?=#E\d+\s*=\s*[\w.-]+[\[(])")
_REMARK = re.compile(r"\W*(?:Plan|Thought|Note|Reasoning|Observation)\b\W*:|#(?!E\d+\s*=)")
_DECORATION = re.compile(r"(?:[-*]\s+)?(?:Action:\s*)?(?:`([^`]+)`$)?")
_TOKEN = re.compile(r"""\\.?|\"\"\"|'''|["'()\[\]{}]|#(?!E\d)""")
_LOOKAHEAD = 400


@dataclass(frozen=True)
class Statement:
    line: int
    text: str


@dataclass
class _Open:
    """A statement whose brackets or quotes have not closed yet."""

    line: int
    bracketed: bool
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


class Splitter:
    """Any chunking of the same text gives the same statements, because only whole lines are read."""

    def __init__(self, max_chars: int) -> None:
        self.prose: list[str] = []
        self._max_chars = max_chars
        self._chars = self._line = 0
        self._partial: list[str] = []
        self._open: _Open | None = None
        self._fenced = False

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
        if self._open:
            yield self._finish(self._open)

    def _read_line(self, line: str) -> Iterator[Statement]:
        self._line += 1
        if self._open:
            if self._open.extend(line):
                yield self._finish(self._open)
            return
        line = line.removeprefix("\ufeff").replace("<END_OF_PLAN>", "")
        text = _undecorated(line.lstrip())
        if text.startswith("```") and text.count("```") == 1:
            self._fenced = not self._fenced
        elif self._is_statement(text) and not _BRACKETED.match(text):
            yield from self._begin(text)
            return
        elif text.startswith("#E") or not text.startswith("#"):
            # ReWOO planners put `Plan: ... #E1 = Tool[...]` on one line.
            for piece in _INLINE_STEP.split(text):
                if self._is_statement(piece):
                    yield from self._begin(piece)
        self.prose.append(line)

    def _is_statement(self, text: str) -> bool:
        head = text[:_LOOKAHEAD].rstrip()
        if not head or _REMARK.match(head):
            return False
        return self._fenced or bool(_STATEMENT.match(head) or _NEAR_STATEMENT.match(head))

    def _begin(self, text: str) -> Iterator[Statement]:
        if self._open:
            yield self._finish(self._open)
        self._open = _Open(self._line, bracketed=bool(_BRACKETED.match(text)))
        if self._open.extend(text):
            yield self._finish(self._open)

    def _finish(self, statement: _Open) -> Statement:
        self._open = None
        return Statement(statement.line, "".join(statement.parts).strip())


def _undecorated(text: str) -> str:
    """A step may come as a bullet, or between backticks."""
    if text.startswith("```") and text.rstrip().endswith("```") and text.count("```") == 2:
        return text.rstrip().strip("`").removeprefix("python ").strip()
    match = _DECORATION.match(text)
    return (match[1] or text[match.end() :]) if match else text
