"""What a plan is made of, once it has been checked."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol


class Tool(Protocol):
    """The part of a catalogue's entry that the language needs."""

    @property
    def name(self) -> str: ...
    @property
    def plan_name(self) -> str: ...
    @property
    def parameters(self) -> dict[str, Any]: ...
    @property
    def aliases(self) -> Mapping[str, str]: ...
    @property
    def returns(self) -> dict[str, Any] | None: ...
    @property
    def effect(self) -> Literal["read", "write"] | None: ...
    @property
    def source(self) -> str: ...
    @property
    def mergeable(self) -> bool: ...


class ModelWorker:
    """`llm(prompt, type=...)`, scheduled like any other read."""

    name = plan_name = source = "llm"
    effect: Literal["read"] = "read"
    mergeable = True
    returns = None

    def __init__(self) -> None:
        self.aliases = {"prompt": "prompt", "type": "type"}
        self.parameters = {
            "properties": {"prompt": {"type": "string"}, "type": {"type": ["string", "array"], "minItems": 1}},
            "required": ["prompt"],
        }


LLM = ModelWorker()


@dataclass(frozen=True)
class Site:
    """A place in a plan where a tool is called. Inside a comprehension it gives many tasks."""

    number: int
    tool: Tool
    arguments: list[tuple[str | None, ast.expr]]  # By the parameter's own name; None for `**mapping`.
    derived: frozenset[str | None]  # The arguments that hold another call's output.
    needs: frozenset[str]  # The earlier steps whose calls it waits for.
    changes_before: int  # How many earlier sites might change something; identical reads merge only within one count.


Kind = Literal["value", "answer", "join", "find_tools"]


@dataclass(frozen=True)
class Step:
    """One statement."""

    name: str
    line: int
    source: str  # In Python notation, whichever notation it came in.
    kind: Kind
    value: ast.expr
    targets: list[ast.expr] = field(default_factory=list)
    binds: list[str] = field(default_factory=list)
    reads: frozenset[str] = frozenset()
    needs: frozenset[str] = frozenset()
    sites: dict[ast.Call, Site] = field(default_factory=dict)
