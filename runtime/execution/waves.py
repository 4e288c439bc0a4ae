"""Hands a plan's calls to LangChain a wave at a time, and reads their results back from the messages.

A wave is the calls that could start at once. It is an ordinary AI message, so every guard sees it, and what is left of
it afterwards is what counts: a call that was answered or removed was not made, and an edited one was made as edited.
"""

import asyncio
import json
import time
from collections.abc import Iterable, Sequence
from contextlib import suppress
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, RemoveMessage, ToolCall, ToolMessage

from ...plan.ledger import HELD, UNKNOWN_OUTCOME, UNMADE, Task, call_key
from ...plan.provenance.prose import holds_prose
from ...plan.storing import dump_value, load_value
from ...plan.values import is_error_shaped, to_json, to_text
from ...prompts.attachments import attachments_in
from ...prompts.exchanges import KEY, calls_made, content_digest, exchanges_of, marks, marks_of
from ...tools.core.results import read_result
from ..storage.draft import Draft, new_id
from ..storage.shown import shown
from ..storage.wave_state import WaveCall, as_wave_call
from .call_log import without_calls
from .context import NodeContext
from .job_memory import JobMemory
from .second_look import SecondLook
from .tool_calls import ToolCaller, note_artifact

_UNREACHED = "[The plan did not come to this call, so its result is not shown.]"


class Waves:
    def __init__(self, node: NodeContext) -> None:
        self.corrections: dict[str | None, BaseMessage] = {}
        """By id, the messages that take the place of ones in the state."""
        self._node = node
        self._hidden: set[str] = set()

    async def next_wave(self, draft: Draft, caller: ToolCaller) -> AIMessage | None:
        node = self._node
        run = self._node.run
        is_first = not any(task.tries and task.draft == draft.id for task in node.ledger.tasks.values())
        node.invocation.made_calls.clear()
        calls = []
        pending = [task for task in node.ledger.tasks.values() if task.status == "pending"]
        await asyncio.gather(*map(JobMemory(node).refusal, pending))  # So that one write claims all the rows.
        for task in pending:
            if task.tool not in node.catalogue.by_name:
                _refuse(task, f"{task.tool} is no longer available.")
            elif refusal := await caller.refusal(task):
                task.status = "skipped"
                task.error = refusal
            else:
                run.waves.calls[task.id], args = as_wave_call(task, node.redact)
                calls.append(ToolCall(id=task.id, name=task.tool, args=args, type="tool_call"))
        if not calls:
            return None
        message = AIMessage(draft.words * is_first, tool_calls=calls, id=f"calls-{new_id()}")
        if is_first and node.invocation.last_reply:
            message.response_metadata = dict(node.invocation.last_reply.response_metadata)
        message.response_metadata |= marks(run.conversation.exchanges, plan=draft.id)
        run.conversation.exchanges = []
        node.signed(message)
        # Hooks that add up tokens expect a count.
        message.usage_metadata = message.usage_metadata or {"input_tokens": 0, "output_tokens": 0, "total_tokens": 0}
        return message

    async def admit_native_calls(self, message: AIMessage, others: Iterable[str]) -> bool:
        """Enters the model's own calls in the ledger. False if they would go past a budget.

        `others` names the tools that the agent can run, but that were not offered as ordinary ones.
        """
        node = self._node
        made = node.ledger.tool_calls_made()
        known = {*node.catalogue.by_name, *others}
        calls = [call for call in message.tool_calls if call["name"] in known]
        if (limit := node.settings.max_tool_calls) and made + len(calls) > limit:
            node.budgets.hit("max_tool_calls")
            return False
        look = SecondLook(node)
        tasks = [native_task(node, call) for call in calls]
        if unjudged := [task for task in tasks if look.hold(task) == "look"]:
            await look.look_at(unjudged)
        for call, task in zip(calls, tasks, strict=True):
            node.run.waves.calls[call["id"] or ""] = WaveCall(task=task.id, is_refused=look.hold(task) == "refusal")
            node.ledger.add(task)
        return True

    async def take_results(self) -> bool:
        """Says whether the wave is still the last AI message, so that its plan may go on."""
        node = self._node
        run = self._node.run
        replies = calls_made(node.state["messages"])
        found = {call["id"]: (call, result) for _, made in replies for call, result in made}
        last = [call for call, _ in replies[-1][1]] if replies else []
        awaited = run.waves.calls
        run.waves.calls = {}
        tasks = {id: task for id, call in awaited.items() if (task := node.ledger.tasks.get(call.task))}
        await self._recall_failures([result for id in tasks if (result := found.get(id, (None, None))[1])])
        for id, task in tasks.items():
            self._take(task, awaited[id], id, *found.get(id, (None, None)))
            node.emit_task(task)
        self._note_added_calls([call for call in last if call["id"] not in awaited], list(tasks.values()))
        self.withdraw_unanswered_calls()
        node.forget_unmade_calls()
        return not awaited or any(call["id"] in awaited for call in last)

    async def close_the_last_run(self) -> None:
        """A new input has cut its wave short. The model is told of the writes that had begun, lest they be repeated."""
        self.withdraw_unanswered_calls()
        if not self.corrections:
            return
        entries = await self._node.step.journal.left_unfinished("flight")
        may_have_happened = {entry["id"]: entry["may_have_happened"] for entry in entries}
        for message, made in calls_made(self._node.state["messages"]):
            unanswered = [call for call, result in made if not result]
            begun = [
                f"{call['name']} {to_text(call['args'])}" for call in unanswered if may_have_happened.get(call["id"])
            ]
            if begun:
                text = (
                    f"The run was cut short. These calls had begun, so check before repeating them: {'; '.join(begun)}"
                )
                told = message.model_copy(update={"content": text, "response_metadata": _from_earlier_run(message)})
                self.corrections[message.id] = without_calls(told, [call["id"] for call in unanswered])

    def withdraw_unanswered_calls(self) -> None:
        """Providers refuse a call that has no result, as when a hook has jumped past a wave."""
        replies = calls_made(self._node.state["messages"])
        for message, made in replies:
            unanswered = {call["id"] for call, result in made if not result}
            is_ours = marks_of(message).get("plan") or (self._node.is_from_a_release and message is replies[-1][0])
            if unanswered and is_ours:
                self.corrections[message.id] = without_calls(message, unanswered)

    def hide_unreached_reads(self) -> None:
        self._hidden = {task.id for task in self._node.ledger.tasks.values() if task.is_early}
        for message in self._node.state["messages"] if self._hidden else ():
            if isinstance(message, ToolMessage) and message.tool_call_id in self._hidden:
                self.corrections[message.id] = _hidden(message)

    def corrected(self, messages: Sequence[BaseMessage], *, is_for_prompt: bool = False) -> list[BaseMessage]:
        """A prompt keeps whatever a hook has changed for this request alone."""
        stored = {message.id: message for message in self._node.state["messages"]} if is_for_prompt else {}
        corrected = []
        for message in messages:
            if isinstance(message, ToolMessage) and message.tool_call_id in self._hidden:
                corrected.append(_hidden(message))
            elif is_for_prompt and message != stored.get(message.id):
                corrected.append(message)
            else:
                corrected.append(self.corrections.get(message.id, message))
        return [message for message in corrected if not isinstance(message, RemoveMessage)]

    async def _recall_failures(self, results: list[ToolMessage]) -> None:
        """After a pause, only the journal tells a tool's exception from a guard's refusal."""
        known = self._node.invocation.made_calls
        if any(one.status == "error" and one.tool_call_id not in known and not marks_of(one) for one in results):
            entries = await self._node.step.journal.left_unfinished("flight")
            made = {entry["id"]: entry["facts"] for entry in entries if entry["facts"].get("is_made")}
            for id, facts in made.items():
                known.setdefault(id, facts)

    def _take(self, task: Task, planned: WaveCall, id: str, call: ToolCall | None, result: ToolMessage | None) -> None:
        node = self._node
        facts = node.invocation.made_calls.get(id) or (marks_of(result) if result else {})
        task.ended = node.budgets.clock()
        task.ended_at = time.time()
        if call and planned.key and call_key(call["name"], call["args"]) != planned.key:
            task.tool = call["name"]
            task.args = to_json(call["args"])
            task.edited = task.is_overruled = True
        elif call and call["name"] != task.tool:
            task.tool = call["name"]  # Whose result it is decides whether it is trusted.
        is_made = bool(facts.get("is_made")) or not planned.key
        if planned.is_refused:
            task.status = "rejected"
            task.error = HELD
        elif not result and facts.get("is_made"):
            task.tries = 1
            task.abandon("Middleware removed its result from the messages.")
        elif not result:
            _refuse(task, "Middleware did not allow this call.")
        elif result.status == "error":
            self._take_failure(task, result, facts, is_made=is_made)
        else:
            self._take_value(task, result, facts, is_made=is_made)

    def _take_failure(self, task: Task, result: ToolMessage, facts: dict[str, Any], *, is_made: bool) -> None:
        text = self._node.redact.error(str(result.text))
        if text != result.text and isinstance(result.content, str):  # A hook may have quoted the exception.
            self.corrections[result.id] = result.model_copy(update={"content": text})
        is_unknown = bool(facts.get("is_unknown")) or UNKNOWN_OUTCOME in text
        if not (is_made or is_unknown):
            _refuse(task, text)
            task.review = "" if facts.get("is_rejected_by_a_person") else task.review
            return
        task.status = "error"
        task.error = text
        task.tries = facts.get("tries", 1)
        task.raised = facts.get("raised", "")
        task.unknown_outcome = is_unknown

    def _take_value(self, task: Task, result: ToolMessage, facts: dict[str, Any], *, is_made: bool) -> None:
        """A hook that has edited a result wins: the plan gets what the message says."""
        redact = self._node.redact
        is_intact = facts.get("digest") == content_digest(result.content)
        if is_intact and "value" in facts:
            value = load_value(facts["value"])
        else:
            value = read_result(task.tool, result.model_copy(update={"artifact": None}), result).value
            if facts.get("is_json") and isinstance(value, str):
                with suppress(ValueError, RecursionError):
                    value = json.loads(value)
        task.status = "ok"
        task.tries = facts.get("tries", int(is_made))
        task.value = dump_value(value)
        task.shown = shown(value, redact)
        task.is_error_shaped = is_error_shaped(value)
        task.holds_prose = bool(facts.get("adds_messages") or attachments_in(result)) or holds_prose(value, task.args)
        artifact = result.artifact if is_intact else None  # Whoever edits a result may not know of its artifact.
        note_artifact(task, artifact, redact)
        task.is_overruled |= task.is_write and (not is_intact or bool(facts.get("is_changed")))
        content = redact(result.content) if isinstance(result.content, str) else result.content
        if "value" in marks_of(result) or content != result.content:  # The ledger has it now, so no reader needs it.
            metadata = {key: part for key, part in result.response_metadata.items() if key != KEY}
            self.corrections[result.id] = result.model_copy(update={"content": content, "response_metadata": metadata})

    def _note_added_calls(self, added: list[ToolCall], tasks: list[Task]) -> None:
        for task in tasks[:1] if added else ():
            task.is_overruled = True
            task.remarks.append(
                f"was sent with calls that middleware added: {', '.join(call['name'] for call in added)}"
            )


def native_task(node: NodeContext, call: ToolCall) -> Task:
    """For a call that no plan made."""
    spec = node.catalogue.by_name.get(call["name"])
    is_write = not spec or node.agent.gates.counts_as_write(spec)
    args = to_json(call["args"])
    key = call_key(call["name"], args)
    return Task(
        plan=len(node.run.plans),
        draft="",
        place=new_id(),  # Some models use a call's id again.
        key=key,
        meaning=key,
        step=call["name"],
        line=0,
        tool=call["name"],
        source=spec.source if spec else "python",
        effect="write" if is_write else "read",
        is_write=is_write,
        args=args,
        exposure=node.run.outside.exposure,
        status="pending",
        started=node.budgets.clock(),
    )


def abandon_plan(node: NodeContext) -> None:
    """The calls that were still to come are never made."""
    for task in node.ledger.tasks.values():
        if task.status in UNMADE:
            task.status = "skipped"
            task.error = "Skipped, because the plan was ended."
    for plan in node.run.plans[-1:]:
        if plan.is_paused:
            plan.is_paused = False
            plan.is_abandoned = True
            plan.answer = None


def _from_earlier_run(message: AIMessage) -> dict[str, Any]:
    return message.response_metadata | marks(exchanges_of(message), is_from_earlier_run=True)


def _refuse(task: Task, reason: str) -> None:
    task.status = "rejected"
    task.review = "refused"
    task.error = reason


def _hidden(result: ToolMessage) -> ToolMessage:
    return result.model_copy(update={"content": _UNREACHED, "artifact": None, "response_metadata": {}})
