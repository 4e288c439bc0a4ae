"""Takes over threads that our own nodes left unfinished, as they did beside middleware in state version 2."""

from typing import Any

from langgraph.graph.state import CompiledStateGraph

from ...models.langgraph_compat import due_nodes, redirect
from ...plan.parse.literal_calls import as_plan
from ...runtime.execution.call_log import last_reply
from ...runtime.execution.context import NodeContext
from ...runtime.storage.draft import Draft

_OUR_NODES = {"begin", "retriever", "planner", "task_fetching_unit", "approval", "joiner"}


class MigratingGraph(CompiledStateGraph[Any, Any, Any, Any]):
    def _migrate_checkpoint(self, checkpoint: Any) -> None:
        """A thread that was about to run one of our nodes runs LangChain's model step, which does their work."""
        super()._migrate_checkpoint(checkpoint)
        if ours := due_nodes(checkpoint) & _OUR_NODES:
            redirect(checkpoint, ours, "model")


async def take_up_released_run(node: NodeContext, draft: Draft | None) -> Draft | None:
    """The plan in hand. Its calls that the journal has as finished are not made again."""
    run = node.run
    message, made = last_reply(node.state["messages"])
    unanswered = [call for call, result in made if not result]
    for call in unanswered:  # No guard has refused these. They were cut off, so the plan comes to them again.
        run.waves.calls.pop(call["id"] or "", None)
    if draft and draft.kind == "plan" and (run.next != "joiner" or (run.plans and run.plans[-1].is_paused)):
        return draft
    if not (message and unanswered):
        return None
    return Draft(
        id=f"{message.id}-{len(run.plans)}",  # Version 2 ran a model's own calls as a plan with this id.
        text=as_plan(unanswered, node.catalogue.by_plan_name),
        is_code=True,
        call_ids=[call["id"] or "" for call in unanswered],
    )
