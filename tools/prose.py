"""Cutting a tool's documentation down to what a planner cannot tell from the signature."""

import re

from .shapes import one_line

_WORD = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[a-z]+|[^\W_a-zA-Z]+")
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!e\.g\.)(?<!i\.e\.)(?<!\b\d\.) |(?<=[。！？]) ?")
_ASIDE = re.compile(r" [(][^()]*[)]")
# Quoted text is matched first, to be left alone. "a" stays where it may be a name, as in "a or b".
_ARTICLE = re.compile(r"""("[^"]*"|`[^`]*`|(?<!\w)'[^']*')|(?:^The|(?<=[ (])(?:the|an|a(?= [a-z]{4}))) (?=[\w'"])""")
# A literal, an identifier, a number, text in another script, or a word that states a rule.
_RULE = re.compile(
    r"""["`_\d:]|(?<!\w)'|[^\x00-\u024f\u2000-\u22ff]|\b(?:requir|must|only|not|cannot|never|unless|default|omit|format"""
    r"|e\.g|example|separat|exclusive|one of|least|most|up to|max|min|unit|case|empty|null|replac|overwrit|from)",
    re.IGNORECASE,
)
_CONDITION = re.compile(r"\b(?:requir|must|either|exclusive)", re.IGNORECASE)


def _stems(text: str) -> set[str]:
    return {word.lower().removesuffix("s")[:4] for word in _WORD.findall(text)}


_FILLER = _stems(
    "a an the of to for in on by is be this that can either or name optional specify default min max minimum maximum "
    "number value use perform execute results pagination unique identifier specific given which filter return "
    "action operation field text content apply provide it its with and whether if what should will set get list type s"
)


def news(note: str, context: str) -> str:
    """A parameter's description without what repeats its `context`, as "Sort order (optional)" does.

    The first sentence says what the parameter is. Later ones stay if they give a rule or an example.
    """
    known = _stems(context) | _FILLER
    note = _ASIDE.sub(lambda aside: aside[0] if _stems(aside[0]) - known else "", one_line(note[:4000]))
    kept = [
        terse(sentence)
        for position, sentence in enumerate(_SENTENCE_END.split(note))
        if _stems(sentence) - known and (position == 0 or _RULE.search(sentence))
    ]
    return " ".join(kept)


def conditions(note: str) -> str:
    """The sentences that say when a parameter is needed, or all of them if none does."""
    return " ".join(filter(_CONDITION.search, _SENTENCE_END.split(note))) or note


def sentences(text: str) -> list[str]:
    return _SENTENCE_END.split(one_line(text[:20_000]))


def terse(text: str) -> str:
    return _ARTICLE.sub(lambda match: match[1] or "", text)


def shorten(text: str, limit: int) -> str:
    """Whole sentences where they fill a fair part of the limit, or else whole words."""
    text = one_line(text[: limit * 20])
    if len(text) <= limit:
        return text
    ends = [match.start() for match in _SENTENCE_END.finditer(text[: limit + 1])]
    if ends and ends[-1] > limit // 4:
        return text[: ends[-1]]
    space = text.rfind(" ", limit // 2, limit)
    return f"{text[: space if space > 0 else limit]}…"
