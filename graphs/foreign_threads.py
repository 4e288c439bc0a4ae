"""A thread that LangChain's graph left paused has nodes to run that ours lacks. Resuming it must not do nothing."""

from typing import Any

from langgraph.graph.state import CompiledStateGraph

from ..models.langgraph_compat import due_nodes, redirect


class OwnGraph(CompiledStateGraph[Any, Any, Any, Any]):
    def _migrate_checkpoint(self, checkpoint: Any) -> None:
        """The retriever then says what to do."""
        super()._migrate_checkpoint(checkpoint)
        if foreign := due_nodes(checkpoint) - self.nodes.keys():
            redirect(checkpoint, foreign, "retriever")
