"""Hides a case's tools among other people's APIs, so that they must be found first."""

import zlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from benchmarks.quality.sampling import read_lines

from .cases import Call, Case, Tool, World

REFUSAL = {"error": "This API is not subscribed to."}


def read_crowd(file: Path) -> list[Tool]:
    return [Tool(row["name"], row["description"] or row["name"], row["parameters"]) for row in read_lines(file)]


def in_crowd(case: Case, crowd: list[Tool]) -> Case:
    return replace(case, begin=partial(Crowded, case, crowd))


class Crowded:
    def __init__(self, case: Case, crowd: list[Tool]) -> None:
        self._world: World = case.begin()
        self._own = {tool.name for tool in self._world.tools}
        others = [tool for tool in crowd if tool.name not in self._own]
        # Mixed, so that no system gains from the order.
        self.tools = sorted([*self._world.tools, *others], key=lambda tool: zlib.crc32(tool.name.encode()))
        self.system_prompt = self._world.system_prompt
        self.turns = self._world.turns
        self.made = self._world.made

    def call(self, call: Call) -> Any:
        return self._world.call(call) if call.name in self._own else REFUSAL

    def fault(self, answer: str) -> str | None:
        return self._world.fault(answer)
