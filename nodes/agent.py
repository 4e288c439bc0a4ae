"""Everything about an agent that stays the same from run to run."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Literal

from langchain_core.tools import BaseTool
from langgraph.store.memory import InMemoryStore

from ..configs import Settings
from ..models.streaming import Model
from ..retrieval import ToolIndex
from .progress import Role

Strategy = Literal["llmcompiler", "rewoo"]


@dataclass(frozen=True)
class Agent:
    models: Mapping[Role, Model]
    index: ToolIndex
    settings: Settings
    strategy: Strategy
    instructions: str | None
    gates: Mapping[str, Mapping[str, Any]]  # LangChain's InterruptOnConfig, by tool name.
    dry_run: bool = False  # Plan and check, but call nothing.
    own_store: InMemoryStore = field(default_factory=InMemoryStore)  # For the plan cache of a graph that has no store.

    @cached_property
    def tools(self) -> list[BaseTool]:
        return [spec.tool for spec in self.index.catalogue]
