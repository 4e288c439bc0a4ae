"""Who answers the second looks. A judge sees only the look's prompt, and never a task's gold calls."""

import asyncio
import hashlib
import json
from collections.abc import Awaitable, Callable
from pathlib import Path

from langchain_core.messages import BaseMessage

from planfold.configs import UsageError
from planfold.models import load_model
from planfold.prompts.second_look import RULES

from .players import POLL_SECONDS

Judge = Callable[[list[BaseMessage]], Awaitable[str]]
RECORDED = Path(__file__).with_name("second_looks.json")
"""A capable model's replies, by the digest of each prompt."""


def is_a_look(messages: list[BaseMessage]) -> bool:
    return messages[0].text == RULES


def digest(messages: list[BaseMessage]) -> str:
    return hashlib.sha256(json.dumps([message.text for message in messages]).encode()).hexdigest()[:12]


def always(reply: str) -> Judge:
    async def judge(messages: list[BaseMessage]) -> str:
        return reply

    return judge


class Recorded:
    """A prompt that has no reply on record is put to `ask`, if there is one."""

    def __init__(self, file: Path, ask: Judge | None) -> None:
        self.missing = 0
        self._file = file
        self._ask = ask
        self._replies: dict[str, str] = json.loads(file.read_bytes())["replies"] if file.exists() else {}

    async def __call__(self, messages: list[BaseMessage]) -> str:
        key = digest(messages)
        if key not in self._replies and self._ask:
            self._replies[key] = await self._ask(messages)
            self._file.parent.mkdir(parents=True, exist_ok=True)
            self._file.write_text(json.dumps({"version": 1, "replies": self._replies}, indent=0, sort_keys=True) + "\n")
        self.missing += key not in self._replies
        return self._replies.get(key, "")

    def require_whole(self) -> None:
        if self.missing:
            raise UsageError("The second look's prompts have changed since they were recorded. Name a model with -m.")


def named(name: str) -> Judge:
    """`provider:name`, or `desk:FOLDER` for replies that are typed into files."""
    if name.startswith("desk:"):
        return _desk(Path(name.removeprefix("desk:")))
    model = load_model(name)

    async def judge(messages: list[BaseMessage]) -> str:
        return (await model.ainvoke(messages)).text

    return judge


def _desk(folder: Path) -> Judge:
    """A file's name does not tell which case it is from."""
    folder.mkdir(parents=True, exist_ok=True)

    async def judge(messages: list[BaseMessage]) -> str:
        ask = folder / f"{digest(messages)}.ask"
        ask.with_suffix(".partial").write_text(json.dumps([[one.type, one.text] for one in messages]), encoding="utf-8")
        ask.with_suffix(".partial").replace(ask)
        while not ask.with_suffix(".reply").exists():
            await asyncio.sleep(5 * POLL_SECONDS)
        return ask.with_suffix(".reply").read_text(encoding="utf-8").strip()

    return judge
