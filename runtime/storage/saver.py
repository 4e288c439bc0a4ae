"""A checkpointer, used through its sync or its async side as the graph's caller is."""

from dataclasses import dataclass
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import BaseCheckpointSaver, CheckpointTuple, empty_checkpoint

from ...tools.core.threads import in_thread


@dataclass(frozen=True)
class Saver:
    checkpointer: BaseCheckpointSaver[Any]
    blocking: bool

    async def get(self, config: RunnableConfig) -> CheckpointTuple | None:
        saver = self.checkpointer
        return await (in_thread(saver.get_tuple, config) if self.blocking else saver.aget_tuple(config))

    async def write(self, config: RunnableConfig, channel: str, value: str, write_id: object) -> None:
        """A checkpointer keeps the first write under an id, and ignores later ones."""
        saver = self.checkpointer
        arguments = (config, [(channel, value)], str(write_id))
        await (in_thread(saver.put_writes, *arguments) if self.blocking else saver.aput_writes(*arguments))

    async def create(self, config: RunnableConfig) -> None:
        """An empty checkpoint, to hold writes."""
        saver = self.checkpointer
        address = dict(config.get("configurable", {}))
        checkpoint: Any = empty_checkpoint() | {"id": address.pop("checkpoint_id")}
        arguments: Any = ({"configurable": address}, checkpoint, {"source": "update", "step": -1, "parents": {}}, {})
        await (in_thread(saver.put, *arguments) if self.blocking else saver.aput(*arguments))
