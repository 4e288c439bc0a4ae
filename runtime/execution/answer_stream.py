"""Sends the answer to front ends as it is written."""

from collections.abc import Callable

from langchain_core.messages import AIMessageChunk
from langgraph.config import get_config
from langgraph.graph.message import push_message

from ...models.langgraph_compat import streams_messages
from ..storage.draft import new_id


class AnswerStream:
    def __init__(self, emit: Callable[..., None], name: str | None) -> None:
        self.id = f"answer-{new_id()}"
        self._sent = ""
        self._emit = emit
        self._name = name

    @property
    def has_begun(self) -> bool:
        return bool(self._sent)

    def has_sent(self, text: str) -> bool:
        return self._sent.strip() == text.strip()

    def restart(self) -> None:
        if self._sent:
            self.id = f"answer-{new_id()}"
            self._sent = ""

    def send(self, text: str) -> None:
        if text:
            self._sent += text
            if streams_messages(get_config()):
                push_message(AIMessageChunk(content=text, id=self.id, name=self._name), state_key=None)
            self._emit("answer", id=self.id, text=text)

    def finish(self, text: str, emit: Callable[..., None]) -> None:
        self._emit = emit
        if not text.startswith(self._sent.rstrip()):
            self.restart()
        self.send(text[len(self._sent) :])
