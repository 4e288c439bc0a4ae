"""Leaves out what a model writes between <think> tags, so that nothing downstream can take it for the reply."""

import re

_OPENING = re.compile(r"\s*<think(?:ing)?>")
_CLOSING = re.compile(r"</think(?:ing)?>")
# Some chat templates put the opening tag in the prompt. In the middle of a line, the closing one is only text.
_LONE_CLOSING = re.compile(
    r"(?:^[ \t]*|^[^\n\"`]*[.!?:] ?)</think(?:ing)?>|(?<!`)</think(?:ing)?>[ \t]*\n", re.MULTILINE
)
_QUOTING = re.compile("```|\"\"\"|'''")


class ReasoningFilter:
    """For a streamed reply. Reasoning opens at the start of a line, outside code: elsewhere the tag is only text."""

    def __init__(self) -> None:
        self._held = ""
        self._is_reasoning = False
        self._line = ""  # As much of the line in hand as has been passed on.
        self._open_quotes: list[str] = []

    @property
    def _may_open(self) -> bool:
        return not (self._line or self._open_quotes)

    def feed(self, text: str) -> str:
        self._held, passed = self._held + text, ""
        while self._held:
            if self._is_reasoning:
                if not (closing := _CLOSING.search(self._held)):
                    self._held = self._held[-len("</thinking>") :]
                    break
                self._held, self._is_reasoning = self._held[closing.end() :], False
            elif self._may_open and (opening := _OPENING.match(self._held)):
                self._held, self._is_reasoning = self._held[opening.end() :], True
            elif self._may_open and any(tag.startswith(self._held.lstrip()) for tag in ("<think>", "<thinking>")):
                break
            else:
                line, newline, self._held = self._held.partition("\n")
                passed += line + newline
                self._line += line
                if newline:
                    self._open_quotes = _still_open(self._open_quotes, self._line)
                    self._line = ""
        return passed

    def close(self) -> str:
        return "" if self._is_reasoning else self._held


def after_lone_closing(text: str) -> str | None:
    """What follows a closing tag that nothing opened."""
    for closing in _LONE_CLOSING.finditer(text):
        before = text[: closing.end()]
        if "<think" in before:
            return None
        if not _still_open([], before):
            return text[closing.end() :]
    return None


def has_tags(text: str) -> bool:
    return bool(re.search(r"</?think(?:ing)?>", text))


def _still_open(earlier: list[str], text: str) -> list[str]:
    """The fence and the triple quotes that are open after `text`. A tag inside them may be part of an argument."""
    marks = list(earlier)
    for mark in _QUOTING.findall(text):
        if marks[-1:] == [mark]:
            marks.pop()
        elif marks in ([], ["```"]):
            marks.append(mark)
    return marks


def without_reasoning(text: str) -> str:
    text = (reasoning := ReasoningFilter()).feed(text) + reasoning.close()
    return text if (rest := after_lone_closing(text)) is None else rest
