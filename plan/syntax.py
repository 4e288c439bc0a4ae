"""What a plan is made of, once it has been checked."""

import ast
from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from .values import Opaque

ENDINGS = ("answer", "join", "find_tools")


class Tool(Protocol):
    """The part of a catalogue's entry that the language needs."""

    @property
    def name(self) -> str: ...
    @property
    def plan_name(self) -> str: ...
    @property
    def parameters(self) -> dict[str, Any]: ...
    @property
    def declared(self) -> dict[str, Any]: ...
    @property
    def aliases(self) -> Mapping[str, str]: ...
    @property
    def returns(self) -> dict[str, Any] | None: ...
    @property
    def effect(self) -> Literal["read", "write"] | None: ...
    @property
    def source(self) -> str: ...
    @property
    def group(self) -> str: ...
    @property
    def overlaps(self) -> bool: ...
    @property
    def updates_state(self) -> bool: ...
    @property
    def steers(self) -> bool: ...
    @property
    def takes_objects(self) -> bool: ...


class ModelWorker:
    """`llm(prompt, type=...)`, scheduled like any other read."""

    name = plan_name = source = "llm"
    effect: Literal["read"] = "read"
    overlaps = updates_state = steers = takes_objects = False
    group = ""
    returns = None

    def __init__(self) -> None:
        self.aliases = {"prompt": "prompt", "type": "type"}
        self.parameters = self.declared = {
            "properties": {"prompt": {"type": "string"}, "type": {"type": ["string", "array"], "minItems": 1}},
            "required": ["prompt"],
        }


LLM = ModelWorker()


@dataclass(eq=False, repr=False)
class Site(Opaque):
    """A place in a plan where a tool is named. In a loop it gives many tasks."""

    number: int
    tool: Tool
    is_write: bool  # Whether its calls keep their place in the order, as all but declared reads do.
    name: str = "tool"


class Quoted(ast.expr):
    """A part of an `llm()` prompt. The checker puts it in, and it is marked as data if it comes from a tool."""

    _fields = ("value",)
    value: ast.expr

    def __init__(self, value: ast.expr) -> None:
        self.value = value


Kind = Literal["value", "answer", "join", "find_tools"]


@dataclass(frozen=True)
class Step:
    """One statement of a plan's top level, which may be a whole block."""

    name: str
    line: int
    source: str  # In Python notation, whichever notation it came in.
    kind: Kind
    node: ast.stmt
    binds: list[str] = field(default_factory=list)  # The variables that it assigns or changes.
    reads: frozenset[str] = frozenset()
    needs: frozenset[str] = frozenset()  # The earlier steps whose calls it waits for.
    sites: dict[ast.AST, Site] = field(default_factory=dict)
    mutates: bool = False  # Whether it may change a value in place.

    @property
    def is_assignment(self) -> bool:
        """Of one value to one name."""
        targets = self.node.targets if isinstance(self.node, ast.Assign) else [getattr(self.node, "target", None)]
        return isinstance(self.node, ast.Assign | ast.AnnAssign) and [type(part) for part in targets] == [ast.Name]
