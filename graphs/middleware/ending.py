"""Closes the run when LangChain's agent ends, which may be at a hook's word or at a tool's."""

from langchain_core.messages import AIMessage, ToolMessage
from langgraph.graph import END

from ...nodes.joiner import finish
from ...nodes.retriever import begin
from ...runtime.execution.context import NodeContext
from ...runtime.execution.graph_state import Update
from ...runtime.execution.status import why_it_failed
from ...runtime.execution.waves import Waves, abandon_plan

_ENDED_EARLY = "Middleware ended the run before it had an answer."


async def end_run(node: NodeContext) -> Update:
    progress = node.state.get("progress")
    waves = Waves(node)
    if node.state.get("opening") or not progress or progress["next"] == END:  # It has had no model step.
        await waves.close_the_last_run()
        begin(node, None, may_be_empty=True)
    run = node.run
    if run.ending.answer is None:
        await waves.take_results()
        abandon_plan(node)
        ends_with_a_tool = any(isinstance(message, ToolMessage) for message in node.state["messages"][-1:])
        run.ending.error = why_it_failed(node, answered=True) or (None if ends_with_a_tool else _ENDED_EARLY)
    # A response format's call is followed by LangChain's note of it, and a tool with `return_direct` by nothing.
    kinds = AIMessage | ToolMessage if run.ending.answer is None else AIMessage
    last = next((message for message in reversed(node.state["messages"]) if isinstance(message, kinds)), None)
    run.ending.answer = node.redact(str(last.text)) if last else ""
    stream = node.invocation.answer_stream
    if run.ending.answer and not (stream and stream.has_sent(run.ending.answer)):
        node.emit("answer", id=last and last.id, text=run.ending.answer)
    update = await finish(node)
    run.next = "__end__"
    update |= node.progress_and_record() | {"opening": None}
    update |= {"messages": list(waves.corrections.values())} if waves.corrections else {}
    return {node.agent.schema.key(key): value for key, value in update.items()}
