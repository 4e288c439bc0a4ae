"""The planner node: one model call, whose plan goes to the fetching unit as it streams."""

from ..runtime.execution.context import NodeContext
from ..runtime.execution.graph_state import Update
from ..runtime.execution.replying import Replying
from ..runtime.storage.draft import Draft


async def planner(node: NodeContext) -> Update:
    step = node.step
    try:
        # After a crash the plan stands as it was written: asked again, a model might write another.
        if recovered := await step.journal.recover("draft"):
            return {"draft": recovered[-1]}
        draft = await _relay(node)
        await step.journal.record("draft", draft.model_dump())
    except BaseException as error:
        step.feed.put_nowait(error)
        raise
    step.feed.put_nowait(draft)
    return {"draft": draft.model_dump()}


async def _relay(node: NodeContext) -> Draft:
    """The joiner's call goes on here, if its reply has turned out to be a plan."""
    shared = node.invocation
    replying = shared.handed_over or Replying(node, "planner")
    shared.handed_over = None
    try:
        while not isinstance(item := await replying.feed.get(), Draft):
            if isinstance(item, BaseException):
                raise item
            node.step.feed.put_nowait(item)
            if isinstance(item, str):
                node.emit("plan_text", plan=len(node.run.plans), text=item)
    finally:
        replying.task.cancel()
    if last := next((call for call in reversed(node.budgets.calls.values()) if call.role == "joiner"), None):
        node.step.journal.note("call", last.model_dump())  # It ended after the step that it began in.
    return item
