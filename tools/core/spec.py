"""What Planfold knows about one tool, whatever its source."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from langchain_core.tools import BaseTool

Effect = Literal["read", "write"]


@dataclass(frozen=True, eq=False)
class ToolSpec:
    tool: BaseTool
    name: str
    """The tool's own name, as in run records and `interrupt_on`."""
    plan_name: str
    """The identifier that calls it in a plan. Unique in a catalogue."""
    description: str
    parameters: dict[str, Any]
    """JSON Schema of the arguments, under their own names. Always has `properties`; any `$ref` is local to it."""
    declared: dict[str, Any]
    """The same as the tool gave it, where some may stand outside `properties`. Saved plans are held to this."""
    aliases: Mapping[str, str]
    """Each parameter's identifier in a plan, to its own name, in the order that positional arguments bind."""
    returns: dict[str, Any] | None
    """JSON Schema of the result, where known; any `$ref` is local to it."""
    effect: Effect | None
    source: str
    """Where the tool comes from: a server, an API, "python", or the user's own label."""
    group: str
    """Writes keep plan order within one group. Empty, unless the tool sets `metadata["planfold_group"]`."""
    overlaps: bool
    """Whether its writes from one place in a loop may overlap: `metadata["overlap"] = True`."""
    updates_state: bool
    """Whether it seems to return a Command. Later calls may read that state, so it is ordered as a write."""
    examples: tuple[str, ...]
    """Example requests shipped in `metadata["examples"]`."""

    @property
    def takes_objects(self) -> bool:
        """Whether it is given Python's values. A tool that has only a JSON Schema is given JSON."""
        return not isinstance(self.tool.args_schema, dict)

    @property
    def steers(self) -> bool:
        """Whether even a read changes the run: by a Command, or by ending it with `return_direct`."""
        return self.updates_state or self.tool.return_direct
