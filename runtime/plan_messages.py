"""What a plan adds to the messages when its graph step ends."""

from itertools import takewhile
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langgraph.graph import add_messages

from ..prompts.exchanges import Exchange, calls_made, calls_of_plan, digest, exchanges_of, marks
from ..prompts.observations import observation
from ..prompts.situation import last_request
from .call_log import as_one_reply
from .context import NodeContext
from .invocation import Draft, new_id
from .replying import fenced
from .review import next_wave
from .tool_calls import ToolCaller


async def plan_messages(node: NodeContext, caller: ToolCaller, draft: Draft) -> list[BaseMessage]:
    """The calls that have ended, those that wait, and what tools' Commands add."""
    run, tasks = node.run, node.ledger.tasks.values()
    plan, needs_a_person = run.plans[-1], any(task.status == "pending" and not node.must_review(task) for task in tasks)
    is_wave = plan.is_paused and not (needs_a_person or caller.has_questions())
    for task in tasks if is_wave else ():
        if task.status in ("waiting", "approved"):  # It turned out to wait for a call that is only now shown.
            task.status, task.review = "pending", ""
    failure = " ".join(plan.failures[:3]) or "This call was not made."
    messages = caller.log.messages(is_paused=plan.is_paused, is_wave=is_wave, failure=failure)
    if not (plan.is_paused or draft.reviewed_tools):
        _keep_exchange(node, draft, messages)
        if node.hooks.having("before_model"):
            messages += as_one_reply(add_messages(_turn(node), messages), draft.id)  # type: ignore[arg-type]
    added = caller.commands.apply(is_paused=plan.is_paused)
    if request := last_request(added):  # Otherwise it would be taken for a new request.
        run.request_id = request.id = request.id or new_id()
    if plan.is_paused and not is_wave:  # The calls that wait stay last.
        place = next((place for place, message in enumerate(messages) if message.id == run.open_message), len(messages))
        return [*messages[:place], *added, *messages[place:]]
    messages += added
    return messages + await next_wave(node, draft, messages) if is_wave else messages


def _turn(node: NodeContext) -> list[Any]:
    return [*takewhile(lambda message: message.id != node.run.request_id, reversed(node.state["messages"]))][::-1]


def _keep_exchange(node: NodeContext, draft: Draft, messages: list[BaseMessage]) -> None:
    """What the model is told of the plan goes in the plan's last message, or else waits for the next."""
    run, plan, replaced = node.run, node.run.plans[-1], {message.id for message in messages}
    turn = _turn(node)
    is_corrected = any(message.id in replaced for message in turn)
    made = calls_of_plan(calls_made(add_messages(turn, messages) if is_corrected else [*turn, *messages]), draft.id)  # type: ignore[arg-type]
    exchange = draft.exchange or Exchange(reply=node.redact(fenced(plan.text)))
    if draft.call_ids and node.hooks.middleware and made and not plan.errors:
        exchange.reply = ""  # The messages hold the native calls and their whole results.
    else:
        exchange.plan, exchange.results, exchange.digest = draft.id, observation(plan), digest(made)
    run.exchanges.append(exchange)
    for name in (name for step in plan.steps for name in step.results) if node.hooks.asks_in_planner else ():
        if entry := node.results.stored.get(name):
            node.results.stored[name] = entry | {"plan": draft.id, "digest": str(digest(made))}
    if message := next((message for message in reversed(messages) if isinstance(message, AIMessage)), None):
        earlier = exchanges_of(message)
        message.response_metadata, run.exchanges = marks([*earlier, *run.exchanges], plan=draft.id), []
