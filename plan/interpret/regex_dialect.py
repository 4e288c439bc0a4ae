"""Rewrites a pattern of `re` for the `regex` library, where the same signs would mean something else."""

import re
from functools import lru_cache, partial

import regex

_FLAGS = {re.A: regex.A, re.I: regex.I, re.M: regex.M, re.S: regex.S, re.X: regex.X}
_ESCAPE = r"\\N\{[^}]*\}|\\."
_TOKENS = rf"{_ESCAPE}|\(\?#[^)]*\)|\[\^?\]?(?:\\.|[^\]\\])*\]|\{{(?:\d+,?\d*|,\d*)\}}|\{{"
_IN_A_SET = re.compile(rf"{_ESCAPE}|\[", re.DOTALL)
# To `re`, a mark such as a vowel sign is no part of a word, and four control codes are spaces.
_WORD = r"\p{L}\p{N}_"
_CLASSES = {
    r"\w": _WORD,
    r"\W": r"\p{M}\p{S}\p{Z}\p{C}\p{Pd}\p{Ps}\p{Pe}\p{Pi}\p{Pf}\p{Po}\u203f\u2040\u2054\ufe33\ufe34\ufe4d-\ufe4f\uff3f",
    r"\s": r"\s\x1c-\x1f",
    r"\S": r"\x00-\x08\x0e-\x1b!-\x84\x86-\x9f\xa1-\u167f\u1681-\u1fff\u200b-\u2027\u202a-\u202e\u2030-\u205e"
    r"\u2060-\u2fff\u3001-\U0010ffff",
}
_EDGES = {
    r"\b": f"(?:(?<=[{_WORD}])(?![{_WORD}])|(?<![{_WORD}])(?=[{_WORD}]))",
    r"\B": f"(?:(?<=[{_WORD}])(?=[{_WORD}])|(?<![{_WORD}])(?![{_WORD}]))",
}


def is_plain_text(text: str) -> bool:
    """Whether both libraries agree on which of its characters are letters and spaces."""
    return text.isascii() and not any(code in text for code in "\x1c\x1d\x1e\x1f")


@lru_cache(maxsize=256)
def as_regex(pattern: str, flags: int, is_for_plain_text: bool) -> "regex.Pattern[str]":
    tokens = rf"{_TOKENS}|#[^\n]*" if flags & re.X else _TOKENS
    keeps_classes = is_for_plain_text or bool(flags & re.A)
    rewritten = re.sub(tokens, partial(_rewritten, keeps_classes), pattern, flags=re.DOTALL)
    return regex.compile(rewritten, sum(theirs for ours, theirs in _FLAGS.items() if flags & ours))


def _rewritten(keeps_classes: bool, found: re.Match[str]) -> str:
    token = found[0]
    if token == "{":  # It would open a fuzzy match, as in {e<=1}.
        return r"\{"
    if token.startswith("["):
        return "[" + _IN_A_SET.sub(partial(_rewritten_in_a_set, keeps_classes), token[1:])
    if keeps_classes:
        return token
    return f"[{_CLASSES[token]}]" if token in _CLASSES else _EDGES.get(token, token)


def _rewritten_in_a_set(keeps_classes: bool, found: re.Match[str]) -> str:
    token = found[0]
    if token == "[":  # It would open a POSIX class, as in [:alpha:].
        return r"\["
    return token if keeps_classes else _CLASSES.get(token, token)
