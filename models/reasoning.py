"""Leaves out what a model writes between <think> tags, so that nothing downstream can take it for the reply."""

import re

_OPENING = re.compile(r"\s*<think(?:ing)?>")
_CLOSING = re.compile(r"</think(?:ing)?>")
# Some chat templates put the opening tag in the prompt. In the middle of a line, the closing one is only text.
_LONE_CLOSING = re.compile(
    r"(?:^[ \t]*|^[^\n\"`]*[.!?:] ?)</think(?:ing)?>|(?<!`)</think(?:ing)?>[ \t]*\n", re.MULTILINE
)


class ReasoningFilter:
    """For a streamed reply. Reasoning opens at the start of a line: elsewhere the tag is only text."""

    def __init__(self) -> None:
        self._held = ""
        self._is_reasoning, self._is_line_start = False, True

    def feed(self, text: str) -> str:
        self._held, passed = self._held + text, ""
        while self._held:
            if self._is_reasoning:
                if not (closing := _CLOSING.search(self._held)):
                    self._held = self._held[-len("</thinking>") :]
                    break
                self._held, self._is_reasoning = self._held[closing.end() :], False
            elif self._is_line_start and (opening := _OPENING.match(self._held)):
                self._held, self._is_reasoning = self._held[opening.end() :], True
            elif self._is_line_start and any(tag.startswith(self._held.lstrip()) for tag in ("<think>", "<thinking>")):
                break
            else:
                line, newline, self._held = self._held.partition("\n")
                passed, self._is_line_start = passed + line + newline, bool(newline)
        return passed

    def close(self) -> str:
        return "" if self._is_reasoning else self._held


def after_lone_closing(text: str) -> str | None:
    """What follows a closing tag that nothing opened."""
    closing = _LONE_CLOSING.search(text)
    return text[closing.end() :] if closing and "<think" not in text[: closing.end()] else None


def without_reasoning(text: str) -> str:
    text = (reasoning := ReasoningFilter()).feed(text) + reasoning.close()
    return text if (rest := after_lone_closing(text)) is None else rest
