"""`interrupt_on` and `approve_writes` inside LangChain's agent: the calls of each message wait for a person."""

from dataclasses import replace

from langchain_core.messages import BaseMessage, ToolCall, ToolMessage

from ...configs import PlanfoldError
from ...nodes.approval import REJECTED, Decision, ask_for_decisions
from ...plan.ledger import Task, call_key
from ...prompts.exchanges import marks
from ...runtime.execution.call_log import last_reply
from ...runtime.execution.context import NodeContext
from ...runtime.execution.graph_state import Update
from ...runtime.execution.second_look import SecondLook
from ...runtime.execution.tool_calls import ALREADY_DECIDED
from ...runtime.execution.waves import native_task


def ask_for_approvals(node: NodeContext) -> Update | None:
    message, made = last_reply(node.state["messages"])
    node.begin_if_none()
    calls = [call for call, result in made if not result]
    look = SecondLook(node)
    held = [(call, task) for call in calls if look.needs_a_person(task := _task_of(node, call))]
    if not (message and held):
        return None
    decisions = ask_for_decisions(node, [task for _, task in held])
    approved: dict[str | None, ToolCall] = {}
    results: list[BaseMessage] = []
    for (call, _), given in zip(held, decisions, strict=True):
        decision = given or Decision(type="reject")  # LangChain's message cannot wait in part.
        if decision.type == "edit" and (action := decision.edited_action):
            approved[call["id"]] = ToolCall(id=call["id"], name=action.name, args=action.args, type="tool_call")
        elif decision.type == "approve":
            approved[call["id"]] = call
        else:
            results.append(_result(call, decision))
    decided = [approved.get(call["id"], call) for call in message.tool_calls]
    if decided != message.tool_calls:
        results.insert(0, message.model_copy(update={"tool_calls": decided}))
    approvals = {"checkpoint": node.step.journal.checkpoint_id, "calls": [_key(call) for call in approved.values()]}
    return {"messages": results, node.agent.schema.key("approvals"): approvals}


async def refusal_without_approval(node: NodeContext, call: ToolCall) -> ToolMessage | None:
    """Another hook may have jumped past the question, or changed the call after it was answered."""
    _, made = last_reply(node.state["messages"])
    call = next((written for written, _ in made if written["id"] == call["id"]), call)
    approvals = node.state.get("approvals") or {"calls": []}
    journal = node.step.journal
    if _key(call) in approvals["calls"]:
        kept_at = (node.state.get("progress") or {}).get("first_checkpoint", "")
        # The same decision, sent twice, comes here from two checkpoints.
        if not await journal.claim(_key(call), approvals["checkpoint"], kept_at, journal.checkpoint_id):
            raise PlanfoldError(ALREADY_DECIDED)
        return None
    node.begin_if_none()
    if not SecondLook(node).needs_a_person(_task_of(node, call)):
        return None
    text = "This call needs a person's approval, and nobody has approved it as it stands."
    return ToolMessage(text, tool_call_id=call["id"], name=call["name"], status="error")


def _key(call: ToolCall) -> str:
    return call_key(f"{call['id']} {call['name']}", call["args"])


def _task_of(node: NodeContext, call: ToolCall) -> Task:
    """A guard may have changed the call, or added it."""
    planned = node.run.waves.calls.get(call["id"] or "")
    task = planned and node.ledger.tasks.get(planned.task)
    if task and task.tool == call["name"]:
        return replace(task, args=call["args"])
    return native_task(node, call)


def _result(call: ToolCall, decision: Decision) -> ToolMessage:
    if decision.type == "respond":
        return ToolMessage(decision.message or "", tool_call_id=call["id"], name=call["name"])
    return ToolMessage(
        f"{REJECTED} {decision.message or ''}".strip(),
        tool_call_id=call["id"],
        name=call["name"],
        status="error",
        response_metadata=marks(is_rejected_by_a_person=True),
    )
