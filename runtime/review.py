"""Shows middleware a plan's calls before they are made, a wave at a time, and reads its decisions from the messages.

Guards look at the last AIMessage's `tool_calls`. So each wave is such a message, and what is left of it afterwards is
what runs: a call that has been answered or removed is not made, and one that has been edited is made as edited.
"""

import json
from dataclasses import replace
from typing import Any

from langchain.agents.middleware import ModelResponse
from langchain_core.messages import AIMessage, BaseMessage, ToolCall, ToolMessage
from langchain_core.tools import StructuredTool

from ..plan.ledger import Task
from ..plan.literal_calls import as_plan
from ..plan.values import dump_value
from ..prompts.exchanges import calls_made, marks
from ..tools.catalogue import Catalogue
from ..tools.names import RESERVED, plan_names
from ..tools.spec import ToolSpec
from .call_log import last_reply, without_calls
from .context import NodeContext
from .invocation import Draft, new_id
from .run_record import shown, storable
from .wrapped_model import AskedAgain, show_to_wrappers


async def next_wave(node: NodeContext, draft: Draft, earlier: list[BaseMessage]) -> list[BaseMessage]:
    calls = [
        ToolCall(id=task.id, name=task.tool, args=_arguments(node, task), type="tool_call") for task in _unseen(node)
    ]
    is_first = all(task.draft != draft.id for task in node.ledger.tasks.values() if task.review)
    message = AIMessage(draft.words * is_first, tool_calls=calls, id=f"calls-{new_id()}")
    shown = await for_review(node, message, earlier, plan=draft.id)
    # A hook that answers every reply with a plan of its own has already had its way with this one.
    return [node.signed(message)] if len(shown) == 1 and _is_the_plan_again(shown[0], draft) else shown


async def for_review(
    node: NodeContext, message: AIMessage, earlier: list[BaseMessage], structured: Any = None, **facts: Any
) -> list[BaseMessage]:
    """A message that no model wrote, as the `wrap_model_call` hooks leave it. The `after_model` hooks come next."""
    message = node.signed(message)
    message.response_metadata = marks(node.run.exchanges, **facts)
    if node.run.readers and not message.usage_metadata:  # Hooks that add up tokens expect a count.
        message.usage_metadata = {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0}
    try:
        response = await show_to_wrappers(node, ModelResponse([message], structured), earlier)
    except AskedAgain:
        # The hook is shown it once more, in a turn where its next call does reach the model.
        node.invocation.unwanted, node.is_sent_back = ModelResponse([message], structured), True
        send_back(node)
        node.run.may_replan = node.run.count_plans("replan") < node.settings.max_replans
        return []
    node.run.exchanges, node.awaits_hooks = [], True
    node.keep_structured(response.structured_response)
    for changed in (one for one in response.result[:1] if one is not message):
        changed.response_metadata = message.response_metadata | changed.response_metadata
    return list(response.result)


def take_decisions(node: NodeContext) -> Draft | None:
    """Act on the last AI message. Returns a new plan if that holds calls which are not those of the plan in hand."""
    message, made = last_reply(node.state["messages"])
    unseen = {task.id: task for task in _unseen(node)}
    node.run.open_message = message and message.id
    if not unseen or any(call["id"] not in unseen for call, result in made if not result):
        abandon_plan(node)
        calls = [call for call, result in made if not result]
        names = [call["name"] for call in calls]
        text = as_plan(calls, native_tools(node, names))
        # After a crash it has the same id, and so finds its calls in the journal.
        node.reviewed_draft = id = f"{node.run.open_message}-{len(node.run.plans)}"
        return Draft(
            id=id, text=text, is_code=True, call_ids=[call["id"] or "" for call in calls], reviewed_tools=names
        )
    decided = {call["id"]: (call, result) for call, result in made}
    for task in unseen.values():
        _decide(node, task, *decided.get(task.id, (None, None)))
    return None


def native_tools(node: NodeContext, called: list[str]) -> dict[str, ToolSpec]:
    """As in LangChain, each native call reaches the hooks and fails alone, even if its tool or arguments are wrong."""
    known, names = node.catalogue.by_name, list(dict.fromkeys(called))
    open_schema = {"type": "object", "properties": {}, "additionalProperties": True}
    tools = {}
    for name, plan_name in zip(names, plan_names(names, RESERVED), strict=True):
        spec = known.get(name) or node.callable_tools.by_name.get(name)
        spec = spec or Catalogue([StructuredTool(name=name, description=name, args_schema=open_schema)])[0]
        checks_itself = name not in known or not isinstance(spec.tool.args_schema, dict)
        tools[plan_name] = replace(
            spec, plan_name=plan_name, **({"parameters": open_schema, "aliases": {}} if checks_itself else {})
        )
    return tools


def abandon_plan(node: NodeContext) -> None:
    """Middleware has moved on, so the calls that were still to come are never made."""
    for task in node.ledger.tasks.values():
        if task.status in ("pending", "waiting", "approved"):
            task.status, task.error = "skipped", "Skipped, because middleware ended the plan."
    for plan in node.run.plans[-1:]:
        plan.is_paused, plan.answer = False, None


def send_back(node: NodeContext) -> None:
    """The model is asked again, in place of the plan or the answer in hand."""
    run = node.run
    abandon_plan(node)
    run.is_joining, run.may_replan = bool(run.plans or last_reply(node.state["messages"])[1]), True
    run.answer, run.error, run.is_worded_by_model, run.is_final = None, None, False, False


def withdrawn_calls(node: NodeContext) -> list[BaseMessage]:
    """Takes a plan's unanswered calls out of the messages, after a hook has jumped past them."""
    tasks = node.ledger.tasks
    replies = calls_made(node.state["messages"]) if node.hooks.shows_calls_first else []
    unanswered = [(m, {c["id"] for c, result in made if not result and c["id"] in tasks}) for m, made in replies]
    return [without_calls(message, ids) for message, ids in unanswered if ids]


def _decide(node: NodeContext, task: Task, call: ToolCall | None, result: ToolMessage | None) -> None:
    task.started = task.ended = node.budgets.clock()
    if result or not call:
        node.run.shown.append(task.id)
        task.review = "refused"
    if result and result.status != "error":
        text = str(result.text)
        task.status, task.value, task.shown = "ok", dump_value(text), shown(text, node.redact)
        task.is_overruled = task.is_write
    elif result or not call:
        task.status, task.error = "rejected", str(result.text) if result else "Middleware did not allow this call."
    else:
        _take_edits(node, task, call)
        task.review = "passed"
        # After a rejection, only what a person has approved by name is still made.
        approved = "approved" if node.hooks.asks_a_person_about(task.tool) else "waiting"
        task.status = "pending" if node.holds(task) else approved


def _take_edits(node: NodeContext, task: Task, call: ToolCall) -> None:
    if (call["name"], call["args"]) == (task.tool, seen := _arguments(node, task)):
        return
    task.args = {
        key: task.args[key] if key in seen and seen[key] == value else value for key, value in call["args"].items()
    }
    task.tool, task.edited, task.is_overruled = call["name"], True, True
    if (spec := node.catalogue.by_name.get(task.tool)) and node.agent.gates.counts_as_write(spec):
        task.effect, task.is_write = "write", True


def _unseen(node: NodeContext) -> list[Task]:
    return [task for task in node.ledger.tasks.values() if task.status == "pending" and node.must_review(task)]


def _arguments(node: NodeContext, task: Task) -> dict[str, Any]:
    """Whole, but without the environment's secrets, since messages are stored."""
    try:
        return storable(node.redact(json.dumps(task.args)))
    except ValueError:  # The secret was a number.
        return {name: shown(value, node.redact, len(repr(value))) for name, value in task.args.items()}


def _is_the_plan_again(message: BaseMessage, draft: Draft) -> bool:
    return isinstance(message, AIMessage) and not message.tool_calls and draft.text.strip() in message.text
