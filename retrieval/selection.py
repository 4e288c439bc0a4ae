"""Chooses the tools that the planner sees."""

from collections.abc import Sequence
from dataclasses import dataclass

from ..configs import Settings
from ..tools.spec import ToolSpec
from .index import ToolIndex
from .replies import Ask


@dataclass(frozen=True)
class Need:
    request: str
    history: Sequence[str] = ()
    capabilities: Sequence[str] = ()
    keep: Sequence[str] = ()
    brief: bool = False


@dataclass(frozen=True)
class Choice:
    spec: ToolSpec
    why: str


def select(index: ToolIndex, need: Need, settings: Settings, ask: Ask | None) -> list[Choice]:
    if len(index.catalogue) <= 8:
        return [Choice(spec, "the catalogue is small") for spec in index.catalogue]
    text = "\n".join([*need.capabilities, need.request, *need.history[-1:]])
    names = [*(tool.name for tool in index.search(text, settings.max_tools)), *need.keep, *settings.pinned_tools]
    return [Choice(index.catalogue.by_name[name], "matches the request") for name in dict.fromkeys(names)]
