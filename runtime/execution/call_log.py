"""A plan's calls as chat messages: streamed as they start and end, and added to the state when the graph step ends."""

import json
from collections.abc import Callable, Collection, Sequence

from langchain_core.messages import AIMessage, AIMessageChunk, BaseMessage, RemoveMessage, ToolCall, ToolMessage
from langchain_core.messages.tool import tool_call_chunk
from langgraph.graph.message import push_message

from ...configs.secrets import Redactor
from ...models.langgraph_compat import streams_messages
from ...plan.ledger import FINISHED, Task
from ...plan.values import to_text
from ...prompts.attachments import content_attachments
from ...prompts.exchanges import Made, calls_made, marks
from ..storage.artifacts import storable_artifact
from ..storage.draft import Draft, new_id
from ..storage.shown import shown_arguments
from .context import NodeContext
from .invocation import PlanBegins

MOST_READS = 500  # In one message: a chat window has no use for more, and the record has them all.
_ENDED = ("ok", "error", "rejected")


class CallLog:
    """Calls that were announced before they ran are in the run's open message. Others get a message of their own."""

    def __init__(self, node: NodeContext) -> None:
        self.outputs: dict[str, ToolMessage] = {}  # By task, as tools gave them.
        self._node = node
        self._id = f"calls-{new_id()}"
        self._is_streamed = not node.agent.works_in_waves and streams_messages(node.config)
        self._draft_id = ""
        self._given_ids = list[str]()
        self._streamed: set[str] = set()
        self._open, self._unanswered = open_calls(node.state["messages"], node.run.conversation.open_message)

    def begin(self, plan: PlanBegins | Draft) -> None:
        self._draft_id = plan.id if isinstance(plan, Draft) else plan.draft_id
        self._given_ids = plan.call_ids

    @property
    def is_native(self) -> bool:
        return bool(self._given_ids)

    def call_id(self, task: Task) -> str:
        """The model's own, for a native call."""
        return self._given_ids[task.line - 1] if self._given_ids and task.draft == self._draft_id else task.id

    def is_announced(self, task: Task) -> bool:
        return self.call_id(task) in self._unanswered

    def stream(self, task: Task) -> None:
        if not self._is_streamed or _is_hidden(task):
            return
        if task.tries:
            self._announce(task)
        if task.status in _ENDED and (task.id in self._streamed or self.is_announced(task)):
            push_message(self._result(task, self.call_id(task)), state_key=None)

    def _announce(self, task: Task) -> None:
        has_room = task.is_write or len(self._streamed) < MOST_READS
        if has_room and task.id not in self._streamed and not self.is_announced(task):
            arguments = json.dumps(shown_arguments(self._node.redact, task))
            index = len(self._streamed)
            self._streamed.add(task.id)
            chunk = tool_call_chunk(name=task.tool, args=arguments, id=self.call_id(task), index=index)
            message = AIMessageChunk(content="", tool_call_chunks=[chunk], id=self._id, name=self._node.agent.name)
            push_message(message, state_key=None)

    def so_far(self) -> list[BaseMessage]:
        """The calls that have ended in this graph step, for a tool that hands the messages on."""
        seen = set(self._node.run.conversation.shown)
        tasks = self._node.ledger.tasks.values()
        new = [t for t in tasks if t.status in _ENDED and not (t.id in seen or _is_hidden(t) or self.is_announced(t))]
        return self._calls(new, self._id) if new else []

    def messages(self, *, is_paused: bool, failure: str) -> list[BaseMessage]:
        """Every call has its result, as providers require, except those in the last message of a paused run."""
        node = self._node
        run = self._node.run
        tasks = self._node.ledger.tasks
        results = list[BaseMessage]()
        waiting = list[ToolCall]()
        of_call = {self.call_id(task): task for task in tasks.values() if task.draft == self._draft_id}
        for id, call in self._unanswered.items():
            task = (own := of_call.get(id)) and tasks.get(own.reuses or own.id)
            if task and task.status in FINISHED:
                results.append(self._result(task, id))
            elif is_paused:
                waiting.append(call)
            else:
                results.append(ToolMessage(failure, tool_call_id=id, name=call["name"], status="error"))
        answered = {of_call[id].id: None for id in self._unanswered if id in of_call}
        run.conversation.shown = list(dict.fromkeys(run.conversation.shown) | answered)
        seen = set(run.conversation.shown)
        unseen = [task for task in tasks.values() if task.id not in seen and not _is_hidden(task)]
        ended = [task for task in unseen if task.status in _ENDED]
        held = [task for task in unseen if is_paused and task.status in ("pending", "waiting")]
        run.conversation.shown += [task.id for task in (*ended, *held)]
        results[:0] = self._corrected(of_call, waiting if ended or held else [])
        if any(task.id in self._streamed for task in held) and not waiting:
            # Front ends have had a parked call in this step's message, so that is the one that stays open.
            for task in held:
                self._announce(task)
            results += self._signed(self._calls(ended, self._id, held))
            run.conversation.open_message = self._id
            return results
        if ended:
            results += self._signed(self._calls(ended, self._id))
        if held or (waiting and ended):
            calls = waiting + [_call(task, self.call_id(task), node.redact) for task in held]
            results.append(
                node.signed(
                    AIMessage(
                        "", tool_calls=calls, id=f"calls-{new_id()}", response_metadata=marks(plan=self._draft_id)
                    )
                )
            )
        run.conversation.open_message = (
            results[-1].id if held or (waiting and ended) else run.conversation.open_message if waiting else None
        )
        return results

    def _corrected(self, of_call: dict[str, Task], moved: list[ToolCall]) -> list[BaseMessage]:
        """The open message with the calls as a person edited them, and without those that go in a later one."""
        if not self._open:
            return []
        edited = {id: task for id, task in of_call.items() if task.edited and task.decided_at and not self._given_ids}
        calls = [
            _call(edited[id], id, self._node.redact) if (id := call["id"] or "") in edited else call
            for call in self._open.tool_calls
        ]
        if calls == self._open.tool_calls and not moved:
            return []
        return [without_calls(self._open.model_copy(update={"tool_calls": calls}), [call["id"] for call in moved])]

    def _calls(self, new: list[Task], id: str, waiting: Sequence[Task] = ()) -> list[BaseMessage]:
        tasks = sorted(_most_telling(new, self._node.ends_the_run), key=self._node.ends_the_run)
        note = f"{len(tasks):,} of {len(new):,} calls, with every write." if len(new) > len(tasks) else ""
        calls = [_call(task, self.call_id(task), self._node.redact) for task in (*tasks, *waiting)]
        message = AIMessage(note, tool_calls=calls, id=id, response_metadata=marks(plan=self._draft_id))
        return [message, *(self._result(task, self.call_id(task)) for task in tasks)]

    def _signed(self, messages: list[BaseMessage]) -> list[BaseMessage]:
        return [self._node.signed(one) if isinstance(one, AIMessage) else one for one in messages]

    def _result(self, task: Task, call_id: str) -> ToolMessage:
        output = self.outputs.get(task.id)
        node = self._node
        message = _result(task, call_id)
        if output and (node.ends_the_run(task) or content_attachments(output)):  # All is needed.
            redact = node.redact.error if output.status == "error" else node.redact
            content = redact(output.content) if isinstance(output.content, str) else output.content
            message = output.model_copy(
                update={"content": content, "tool_call_id": call_id, "name": output.name or task.tool}
            )
        is_own = call_id == self.call_id(task)
        message.id = f"result-{task.id if is_own else new_id()}"
        message.artifact = storable_artifact(output and output.artifact)
        return message


def open_calls(messages: Sequence[BaseMessage], id: str | None) -> tuple[AIMessage | None, dict[str, ToolCall]]:
    """The message with this id, and its calls that have no result."""
    message, made = last_reply(messages) if id else (None, [])
    if not message or message.id != id:
        return None, {}
    return message, {call["id"] or "": call for call, result in made if not result}


def last_reply(messages: Sequence[BaseMessage]) -> tuple[AIMessage | None, list[Made]]:
    places = (place for place in reversed(range(len(messages))) if isinstance(messages[place], AIMessage))
    return (None, []) if (place := next(places, None)) is None else calls_made(messages[place:])[0]


def without_calls(message: AIMessage, ids: Collection[str | None]) -> BaseMessage:
    """What takes its place in the state."""
    ids = set(ids)
    calls = [call for call in message.tool_calls if call["id"] not in ids]
    if not (calls or message.text):
        return RemoveMessage(message.id or "")
    return AIMessage(
        message.text,
        tool_calls=calls,
        **message.model_dump(include={"id", "name", "response_metadata", "usage_metadata"}),
    )


def calls_of_an_earlier_run(made: list[Task]) -> list[BaseMessage]:
    if not (tasks := _most_telling([task for task in made if not task.is_early])):
        return []
    redact = Redactor()
    calls = [_call(task, task.id, redact) for task in tasks]
    text = "The run before this request was cut short, after these calls."
    message = AIMessage(
        text, tool_calls=calls, id=f"calls-{tasks[0].id}", response_metadata=marks(is_from_earlier_run=True)
    )
    return [message, *(_result(task, task.id) for task in tasks)]


def _most_telling(tasks: list[Task], is_needed: Callable[[Task], bool] = lambda task: False) -> list[Task]:
    """Every write, and the first reads."""
    left_out = {task.id for task in [task for task in tasks if not (task.is_write or is_needed(task))][MOST_READS:]}
    return [task for task in tasks if task.id not in left_out]


def _is_hidden(task: Task) -> bool:
    return task.is_llm or task.is_early or bool(task.gaps)


def _call(task: Task, id: str, redact: Redactor) -> ToolCall:
    return ToolCall(id=id, name=task.tool, args=shown_arguments(redact, task), type="tool_call")


def _result(task: Task, call_id: str) -> ToolMessage:
    text, status = (to_text(task.shown), "success") if task.status == "ok" else (task.error or "", "error")
    return ToolMessage(text, id=f"result-{task.id}", tool_call_id=call_id, name=task.tool, status=status)
