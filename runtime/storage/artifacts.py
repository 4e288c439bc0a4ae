"""Tools' artifacts, in a form that the graph's checkpointer can store."""

from collections.abc import Callable
from typing import Any

from langchain_core.messages import ToolMessage
from langgraph.config import get_config

from ...models.langgraph_compat import checkpointer_of

_DEEPEST = 8


def storable_artifact(artifact: Any) -> Any:
    """Each part that would fail the checkpoint becomes a note. With no checkpointer, live objects stay."""
    if artifact is None or not (checkpointer := checkpointer_of(get_config())):
        return artifact

    def can_store(part: Any) -> bool:
        try:
            checkpointer.serde.dumps_typed(ToolMessage("", tool_call_id="", artifact=part))
        except Exception:  # Each serialiser has errors of its own.
            return False
        return True

    return _pruned(artifact, can_store, ())


def _pruned(value: Any, can_store: Callable[[Any], bool], around: tuple[int, ...]) -> Any:
    if can_store(value):
        return value
    if id(value) not in around and len(around) < _DEEPEST:
        around = (*around, id(value))
        if isinstance(value, list | tuple):
            return [_pruned(item, can_store, around) for item in value]
        if isinstance(value, dict):
            pruned = {key: _pruned(item, can_store, around) for key, item in value.items()}
            if can_store(pruned):
                return pruned
    return f"[{type(value).__name__}: not stored]"  # Its repr could hold a secret.
