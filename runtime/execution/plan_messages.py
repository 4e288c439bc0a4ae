"""What a plan adds to the messages when its graph step ends."""

from itertools import takewhile
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage
from langgraph.graph import add_messages

from ...prompts.exchanges import Exchange, Made, calls_made, calls_of_plan, digest, exchanges_of, marks
from ...prompts.observations import observation
from ...prompts.situation import last_request
from ..storage.draft import Draft, new_id
from .context import NodeContext
from .replying import fenced
from .tool_calls import ToolCaller


def plan_messages(node: NodeContext, caller: ToolCaller, draft: Draft) -> list[BaseMessage]:
    """The calls that have ended, those that wait, and what tools' Commands add."""
    run = node.run
    plan = node.run.plans[-1]
    failure = " ".join(plan.failures[:3]) or "This call was not made."
    messages = caller.log.messages(is_paused=plan.is_paused, failure=failure)
    if not plan.is_paused:
        keep_exchange(node, draft, _calls_in(node, messages, draft))
        _store_exchanges(node, messages, draft)
    added = caller.commands.apply(is_paused=plan.is_paused)
    if request := last_request(added):  # Otherwise it would be taken for a new request.
        run.request_id = request.id = request.id or new_id()
    if not plan.is_paused:
        return messages + added
    # The calls that wait stay last.
    place = next(
        (place for place, message in enumerate(messages) if message.id == run.conversation.open_message), len(messages)
    )
    return [*messages[:place], *added, *messages[place:]]


def keep_exchange(node: NodeContext, draft: Draft, made: list[Made]) -> None:
    """Notes what the model is told of a plan that has ended, for the next message to store."""
    run = node.run
    plan = node.run.plans[-1]
    exchange = draft.exchange or Exchange(reply=node.redact(fenced(plan.text)))
    exchange.plan = draft.id
    exchange.results = observation(plan)
    exchange.digest = digest(made)
    run.conversation.exchanges.append(exchange)
    if node.agent.works_in_waves:  # A hook may yet edit the results that they came from.
        stored = node.results.stored
        for name in (name for step in plan.steps for name in step.results if name in stored):
            stored[name] = stored[name] | {"plan": draft.id, "digest": str(exchange.digest)}


def _calls_in(node: NodeContext, messages: list[BaseMessage], draft: Draft) -> list[Made]:
    newest_first = reversed(node.state["messages"])
    turn: list[Any] = [*takewhile(lambda message: message.id != node.run.request_id, newest_first)][::-1]
    replaced = {message.id for message in messages}
    is_corrected = any(message.id in replaced for message in turn)
    whole: Any = add_messages(turn, messages) if is_corrected else [*turn, *messages]  # type: ignore[arg-type]
    return calls_of_plan(calls_made(whole), draft.id)


def _store_exchanges(node: NodeContext, messages: list[BaseMessage], draft: Draft) -> None:
    if message := next((message for message in reversed(messages) if isinstance(message, AIMessage)), None):
        message.response_metadata = marks([*exchanges_of(message), *node.run.conversation.exchanges], plan=draft.id)
        node.run.conversation.exchanges = []
