"""Keeps track of whether the model has been shown outside text, and of which messages are the user's own."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage

from ...plan.ledger import Task
from ...plan.provenance.origins import Result
from ...plan.provenance.prose import Exposure, holds_prose
from ...plan.storing import load_value
from ...prompts.attachments import attachments_in
from ...prompts.exchanges import calls_made, marks_of
from ..storage.outside_state import OutsideState
from .call_log import MOST_READS
from .context import NodeContext

_RESULTS_OF_PROVIDERS = ("server_tool_result", "non_standard")
Input = HumanMessage | SystemMessage
"""The messages in which the user and the application speak, unless a tool or a hook has added them."""


def state_at_the_start(node: NodeContext) -> OutsideState:
    before = OutsideState(**(node.state.get("progress") or {}).get("outside", {}))
    messages = node.state["messages"]
    opening = node.state.get("opening")  # Inside LangChain's agent, where hooks have run since the input came.
    own = set(opening["inputs"]) if opening else {message.id for message in messages}
    noted = [marks["outside"] for marks in map(marks_of, messages) if "outside" in marks]
    own = own.difference(before.other_messages, *noted)
    state = OutsideState(exposure=Exposure.PROSE.value if noted else before.exposure)
    for message in messages:
        if isinstance(message, Input):
            is_own = message.id in own and "lc_source" not in message.additional_kwargs
            (state.users_messages if is_own else state.other_messages).append(message.id or "")
    return state


def for_later_turns(node: NodeContext) -> dict[str, Any]:
    """Marks for the answer. Where there is no checkpointer, only the messages that are passed back can tell this."""
    note_what_was_shown(node)
    state = node.run.outside
    return {"outside": state.other_messages} if state.exposure == Exposure.PROSE else {}


def note_messages(node: NodeContext, messages: Sequence[BaseMessage]) -> None:
    """For a conversation that comes with the request, or that another agent began."""
    state = node.run.outside
    if state.exposure < Exposure.PROSE:
        state.exposure = max(state.exposure, _exposure_of(node, messages))


def note_what_was_shown(node: NodeContext) -> None:
    """Call it when results are about to reach the model, and never while their plan is still running."""
    state = node.run.outside
    results = [task for task in node.ledger.tasks.values() if _has_outside_result(node, task)]
    known = {*state.users_messages, *state.other_messages}
    added = [one.id or "" for one in node.state["messages"] if isinstance(one, Input) and one.id not in known]
    if known:
        state.other_messages += added
    if results and state.exposure < Exposure.PROSE:
        has_prose = bool(known and added) or any(map(_holds_prose, results))
        state.exposure = Exposure.PROSE.value if has_prose else Exposure.LABELS.value


def gave_outside_text(node: NodeContext, task: Task) -> bool:
    """The strict mode does not rely on telling prose from labels."""
    return not is_trusted(node, task.tool) and not task.is_llm and (node.agent.gates.is_strict or _holds_prose(task))


def is_trusted(node: NodeContext, tool: str) -> bool:
    spec = node.catalogue.by_name.get(tool)
    return bool(spec and node.agent.gates.trusts(spec))


def users_words(node: NodeContext, messages: Sequence[BaseMessage]) -> list[str]:
    """As the model gets them. A hook that redacts them may have put new messages, with no ids, in their place."""
    state = node.run.outside
    written = [one for one in messages if isinstance(one, HumanMessage) and "lc_source" not in one.additional_kwargs]
    stored = {one.id for one in node.state["messages"] if isinstance(one, HumanMessage)} & {*state.users_messages}
    is_rewritten = bool(stored - {message.id for message in written})
    own = {*state.users_messages, *[None] * is_rewritten}
    texts = [str(message.text) for message in written if message.id in own or not state.users_messages]
    was_summarised = node.run.request_id in set(state.users_messages) - stored
    return [node.run.request] * (was_summarised and node.agent.has_llm) + texts


def system_prompt(node: NodeContext) -> str | None:
    own = set(node.run.outside.users_messages)
    messages = [message for message in node.state["messages"] if message.id in own]
    return replace(node.situation(), messages=messages).system_prompt


def results_in(node: NodeContext, messages: Sequence[BaseMessage]) -> Iterator[tuple[str | None, Result]]:
    """Each with the id of its call."""
    for _, made in calls_made(messages):
        for call, result in made:
            if result:
                yield call["id"], Result(call["name"], call["args"], str(result.text), is_trusted(node, call["name"]))


def result_of(node: NodeContext, task: Task) -> Result:
    return Result(task.tool, task.args, _all_it_gave(task), is_trusted(node, task.tool))


def has_a_providers_result(message: AIMessage) -> bool:
    """As after a web search that the provider ran."""
    blocks: list[Any] = message.content_blocks if isinstance(message.content, list) else []
    return any(block["type"] in _RESULTS_OF_PROVIDERS and _is_a_result(block) for block in blocks)


def _is_a_result(block: dict[str, Any]) -> bool:
    return "result" in str(block.get("value", block).get("type"))


def _has_outside_result(node: NodeContext, task: Task) -> bool:
    has_result = task.status in ("ok", "error") and task.tries and not (task.is_early or task.is_llm)
    return bool(has_result or task.is_overruled) and not is_trusted(node, task.tool)


def _holds_prose(task: Task) -> bool:
    if task.holds_prose is None:
        task.holds_prose = holds_prose(_all_it_gave(task), task.args)
    return task.holds_prose or (bool(task.remarks) and holds_prose(task.remarks, task.args))


def _all_it_gave(task: Task) -> Any:
    if task.error:
        return task.error
    return task.shown if task.value.startswith("@") else load_value(task.value)


def _exposure_of(node: NodeContext, messages: Sequence[BaseMessage]) -> int:
    exposure = Exposure.NONE
    for message in messages:
        is_summary = message.additional_kwargs.get("lc_source") == "summarization" and not node.state.get("progress")
        if is_summary or (isinstance(message, HumanMessage) and attachments_in(message)):
            return Exposure.PROSE.value
    for reply, made in calls_made(messages):
        if has_a_providers_result(reply) or (len(made) >= MOST_READS and marks_of(reply)):  # More were made.
            return Exposure.PROSE.value
        for call, result in made:
            if result and not is_trusted(node, call["name"]):
                if attachments_in(result) or holds_prose(str(result.text), call["args"]):
                    return Exposure.PROSE.value
                exposure = Exposure.LABELS
    return exposure.value
