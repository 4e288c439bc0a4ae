"""A guess at the effect of a tool that declares none, from its name and description.

A write taken for a look-up runs early and out of order; a look-up taken for a write only costs time. So any sign of a
change wins, and a look-up needs a sign of its own.
"""

import re
from itertools import pairwise, takewhile
from typing import Literal

from .effect_words import ACTS, CHANGES, DETERMINERS, FACTS, LOOKS, PREDICATES, PREPOSITIONS, QUALIFIERS, QUESTIONS

_READ_AT_MOST = 2000
_VERBS = LOOKS | CHANGES | ACTS | {"provide", "tell"}
_OBJECTS = DETERMINERS | {"it", "them", "new", "as"}
_CONJUNCTIONS = frozenset({"and", "or", "then"})
_BEFORE_A_VERB = _CONJUNCTIONS | {",", "also", "optionally", "automatically", "will", "may", "it", "but"}
_BEFORE_A_GERUND = _CONJUNCTIONS | {",", "by", "after", "before", "while"}

_HUMP = re.compile(r"(?<=[a-z0-9])(?=[A-Z])|(?<=[A-Z])(?=[A-Z][a-z]{2})")
_WORD = re.compile(r"[^\W\d_]+")
_TOKEN = re.compile(r"\w+|,")
_SENTENCE_END = re.compile(r"[.!?;:](?:\s+|$)|\n\s*\n|\n\s*[-*]\s")
_LABEL = re.compile(r"(?:^|[.!]\s+)(?:tool|function) description:")
_PARAMETERS = re.compile(r"^[ \t]*(?:(?:args|arguments|parameters|params|raises|examples?):|:param)", re.MULTILINE)
_BELONGING = re.compile(r"this \w+ (?:belongs to|is part of)\b")
_LEAD_IN = re.compile(
    r"\W*(?:(?:use|call) (?:this|it)(?: \w+)? (?:to|for) |useful (?:for|to) |(?:when )?you (?:need|want) to "
    r"|(?:(?:this|the|an?) (?:\w+ )?)?(?:tools?|function|endpoint|api|method|operation|helper) (?:to |for |that )?"
    r"|(?:is |can be )?used (?:to|for) |(?:allows?|lets?|enables?|helps?) (?:you|users?|the user) (?:to )?|will |can )*"
)
# Phrases that begin like a look-up and are none.
_FALSE_LOOK = re.compile(
    r"\bcheck(?:s|ing)?[ -](?:in|out|off)\b|^checks? .{1,30} (?:in|out|off)$|^(?:gets?) (?:rid|on|off)\b"
    r"|^(?:\w+ )?(?:the |an? )?(?:next|new|fresh|unique)\b|^(?:show|display).* (?:to the user|on (?:the )?screen)"
    r"|^returns? .*\b(?:succe\w+|confirmation|receipt|nothing|none$|ok$)"
)
_PASSIVE = re.compile(r"\b(?:is|are|be|gets?) (?:then |also )?(\w+)")
_PARTICIPLES = {"sent": "send", "paid": "pay", "made": "make", "written": "write", "sold": "sell", "taken": "take"}
_RUNNER = re.compile(r"\b(?:sql|sqlite|cypher|graphql|database|db|statement|command|script)\b")
_READ_ONLY = re.compile(r"^(?:run|execute)s? (?:an? |one )?(?:read-only|select) (?:\w+ )?(?:quer|statement)")


def guess_effect(name: str, description: str) -> Literal["read", "write"] | None:
    """A read if it is evidently a look-up, None if neither name nor description says anything, or else a write."""
    words = _name_words(name)
    sentences = _sentences(description)
    if set(_name_words(" ".join(sentences))) <= set(_name_words(name.replace("__", " "))):
        sentences = []
    if _shows_change(words, sentences):
        return "write"
    if _shows_look_up(words, sentences):
        return "read"
    return "write" if sentences or not name.isascii() or _VERBS.intersection(words) else None


def _name_words(name: str) -> list[str]:
    """The words of a name in any style, less a `server__` prefix."""
    own = name.strip("_").split("__", 1)[-1]
    return _WORD.findall(_HUMP.sub(" ", own).lower())


def _sentences(description: str) -> list[str]:
    """What the description says about the tool itself, each sentence from its verb on."""
    text = _LABEL.split(description[:_READ_AT_MOST].lower())[-1]
    parts = (" ".join(part.split()) for part in _SENTENCE_END.split(_PARAMETERS.split(text)[0]))
    return [said for part in parts if not _BELONGING.match(part) and (said := _LEAD_IN.sub("", part, count=1))]


def _verb(word: str, endings: tuple[str, ...] = ("s", "es", "ies", "ing")) -> str:
    """The known verb of which this is a form, or else the word itself."""
    stems = [word.removesuffix(ending) for ending in endings if word.endswith(ending)]
    forms = (form for stem in stems for form in (stem, stem + "e", stem + "y", re.sub(r"(.)\1$", r"\1", stem)))
    return word if word in _VERBS else next((form for form in forms if form in _VERBS), word)


def _shows_change(words: list[str], sentences: list[str]) -> bool:
    first = sentences[0] if sentences else ""
    if any(_sentence_changes(sentence, is_first=False) for sentence in sentences[1:]):
        return True
    if reading := _READ_ONLY.match(first):
        return _sentence_changes(first[reading.end() :], is_first=False)
    return (
        _name_changes(words)
        or _runs_anything(words, first)
        or bool(_FALSE_LOOK.search(first))
        or _sentence_changes(first, is_first=True)
    )


def _name_changes(words: list[str]) -> bool:
    # In `get_login_status`, the verb of change only says which status.
    asks_fact = FACTS.intersection(words[-1:]) and next((word for word in words if word in _VERBS), "") in LOOKS
    if "next" in words or (CHANGES.intersection(words) and not asks_fact):
        return True
    return any(
        (before in _CONJUNCTIONS and (word in ACTS or word in CHANGES))
        or (before == "check" and word in ("in", "out", "off"))
        for before, word in pairwise(words)
    )


def _runs_anything(words: list[str], first: str) -> bool:
    """A query in a language of its own may well be a DELETE."""
    is_query = "query" in words or first.startswith("quer")
    return is_query and (bool(_RUNNER.search(" ".join([*words, first]))) or (words == ["query"] and not first))


def _sentence_changes(sentence: str, *, is_first: bool) -> bool:
    tokens = _TOKEN.findall(sentence)
    if len(tokens) > 2 and _verb(tokens[0]) in LOOKS and tokens[1] in _CONJUNCTIONS:  # "Find and book flights"
        second = _verb(tokens[2])
        if second in ACTS and second != "return":
            return True
    for before, word, after in zip(["", *tokens], tokens, [*tokens[1:], ""], strict=False):
        if before and before not in (_BEFORE_A_GERUND if word.endswith("ing") else _BEFORE_A_VERB):
            continue
        verb = _verb(word)
        if verb in CHANGES:
            return True
        if verb in ACTS and verb != "return" and (after in _OBJECTS or (is_first and not before)):
            return True
    # In "The file is deleted", the sentence that seemed a noun phrase has a verb.
    if tokens and tokens[0] in DETERMINERS:
        done = (_PARTICIPLES.get(word) or _verb(word, ("ed", "ied")) for word in _PASSIVE.findall(sentence))
        return any(verb in CHANGES or verb in ACTS for verb in done)
    return False


def _shows_look_up(words: list[str], sentences: list[str]) -> bool:
    if words and (words[0] in LOOKS or words[0] in PREDICATES or words[0] in QUESTIONS):
        return True
    head = list(takewhile(lambda word: word not in PREPOSITIONS, words))
    if not sentences:  # A verb after a prefix, as in `shop_get_order`. At the end, `list` and `view` may be nouns.
        verb = next((word for word in head if word in _VERBS), "")
        return verb in LOOKS and (verb != head[-1] or verb in ("get", "search", "lookup"))
    if _READ_ONLY.match(sentences[0]):
        return True
    tokens = _TOKEN.findall(sentences[0]) or [""]
    opening = _verb(tokens[0])
    if opening in LOOKS or opening in QUESTIONS:
        return True
    # What a tool gives back says little if its name may be an act: `book_flight` also returns something.
    if ACTS.intersection(head) and not FACTS.intersection(head[-1:]):
        return False
    if any(before == "to" and word in words and word in ACTS for before, word in pairwise(tokens)):
        return False
    if opening in ("return", "provide", "tell"):
        return words[:1] != [opening] and not ACTS.intersection(words[:1])
    return _is_noun_phrase(tokens)


def _is_noun_phrase(tokens: list[str]) -> bool:
    """As in "The weather in a city", "Current prices" and "Height of a peak"."""
    if tokens[0] in ("a", "an"):  # Words of other languages too.
        return any(token in PREPOSITIONS or token == "s" for token in tokens)
    return tokens[0] in DETERMINERS | QUALIFIERS | FACTS or (tokens[1:2] == ["of"] and "dispose" not in tokens[0])
