"""One call of a plan, as LangChain makes it. What its message cannot tell the plan is noted on the way."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Mapping
from contextlib import suppress
from typing import Any

from langchain.agents.middleware import ToolCallRequest
from langchain_core.messages import ToolMessage
from langgraph.errors import GraphBubbleUp, is_invalid_resume
from langgraph.prebuilt.tool_node import ToolInvocationError

from ...configs.deadline import Deadline
from ...plan.ledger import HELD, UNKNOWN_OUTCOME, call_key
from ...plan.schedule.runner import builtin_class, retry_delay, timeout_cause
from ...plan.schedule.slots import MOST_REFUSALS, Turn
from ...plan.storing import dump_value
from ...prompts.exchanges import content_digest, marks
from ...tools.core.calling import ToolOutput, recording, recording_copy
from ...tools.core.errors import ToolError, too_many_requests
from ..storage.migrations import upgraded
from ..storage.wave_state import WaveCall
from .context import NodeContext
from .tool_calls import as_tool_error
from .tool_commands import adds_messages

Handler = Callable[[ToolCallRequest], Awaitable[Any]]


class _RefusedError(Exception):
    """A 429 has sent the call back to wait for another turn."""


class PlannedCall:
    def __init__(self, node: NodeContext, request: ToolCallRequest, planned: WaveCall, *, leaves_errors: bool) -> None:
        call = request.tool_call
        self._node = node
        self._request = request
        self._planned = planned
        self._leaves_errors = leaves_errors
        self._id = call["id"] or ""
        self._name = call["name"]
        self._facts: dict[str, Any] = {"is_changed": call_key(self._name, call["args"]) != planned.key}
        self._has_returned = False
        self._is_write = planned.is_write or self._facts["is_changed"]

    @staticmethod
    def find(state: Mapping[str, Any], call_id: str | None) -> WaveCall | None:
        """Of a call that a plan made, or that is held."""
        progress = upgraded(state).get("progress") or {}
        stored = progress.get("waves", {}).get("calls", {}).get(call_id)
        return WaveCall(**stored) if stored and (stored["key"] or stored.get("is_refused")) else None

    async def make(self, handler: Handler) -> Any:
        node = self._node
        if self._planned.is_refused:
            return self._failure(HELD)
        if self._is_write and await self._was_cut_off():
            return self._failure(f"The run stopped before this call's result was stored. {UNKNOWN_OUTCOME}")
        node.invocation.made_calls[self._id] = self._facts
        spec = node.catalogue.by_name.get(self._name)
        while True:
            async with node.slots.taken(self._name, spec.source if spec else "python") as turn:
                if self._is_write:
                    await self._journal(may_have_happened=True)
                try:
                    return await self._with_retries(handler, turn)
                except Exception as error:
                    # It has failed or asked a question, and may run again, unless a hook raised this after it returned.
                    await self._journal(may_have_happened=self._has_returned or bool(self._facts.get("is_unknown")))
                    if not isinstance(error, _RefusedError):
                        raise

    async def _was_cut_off(self) -> bool:
        """After a crash LangChain runs a tool again, which must not repeat a write."""
        entries = [entry for entry in await self._node.step.journal.recover("flight") if entry["id"] == self._id]
        return bool(entries) and entries[-1]["may_have_happened"]

    async def _journal(self, *, may_have_happened: bool) -> None:
        """With the facts, since the message that LangChain makes of an exception cannot carry them."""
        entry = {"id": self._id, "may_have_happened": may_have_happened and self._is_write, "facts": self._facts}
        await self._node.step.journal.record("flight", entry)

    async def _with_retries(self, handler: Handler, turn: Turn) -> Any:
        settings = self._node.settings
        facts = self._facts
        while True:
            facts["tries"] = facts.get("tries", 0) + 1
            limit = Deadline(settings.tool_timeout, settings.max_tool_seconds)
            with recording() as outcome, self._node.counting_model_calls():
                try:
                    async with limit.running():
                        output = await handler(self._prepared())
                    if "error" not in outcome:
                        turn.accepted()
                    if not ((handled := outcome.get("error")) and self._waits_again(handled, turn)):
                        return self._noted(ToolOutput(output, outcome))
                except Exception as error:
                    self._has_returned = "value" in outcome
                    if isinstance(error, GraphBubbleUp):
                        raise
                    if limit.has_expired:
                        facts["is_made"] = True
                        await self._journal(may_have_happened=True)
                        return self._failure(f"{timeout_cause(limit, settings)} {UNKNOWN_OUTCOME * self._is_write}")
                    if is_invalid_resume(error) or not _is_same(error, outcome.get("error")):
                        raise  # It is a hook's.
                    failure = self._note_exception(error)
                    if self._waits_again(error, turn):
                        raise _RefusedError from None
                    if self._leaves_errors:
                        raise
                    may_retry = not (self._is_write or failure.is_rate_limited)
                    delay = retry_delay(settings, facts["tries"], failure) if may_retry else None
                    if delay is None:
                        raise _as_result(error, f"{failure} {UNKNOWN_OUTCOME * facts['is_unknown']}".strip()) from error
                else:
                    raise _RefusedError
            await asyncio.sleep(delay)

    def _waits_again(self, error: Exception, turn: Turn) -> bool:
        if not (refusal := too_many_requests(error)):
            return False
        may_wait = turn.refused(refusal, is_in_row=self._planned.is_in_row)
        return may_wait and not self._leaves_errors and self._facts["tries"] <= MOST_REFUSALS

    def _prepared(self) -> ToolCallRequest:
        request = self._request
        node = self._node
        call = request.tool_call
        spec = node.catalogue.by_name.get(self._name)
        first = node.first_catalogue.by_name.get(self._name)
        # A server may have added or changed the tool since LangChain was given it.
        tool = spec.tool if spec and request.tool is (first and first.tool) else request.tool
        restored: Any = call | {"args": self._planned.restored(call["args"])}
        return request.override(tool_call=restored, tool=tool and recording_copy(tool, blocking=node.blocking))  # type: ignore[arg-type]

    def _note_exception(self, error: Exception) -> ToolError:
        failure = as_tool_error(error, self._node.redact)
        self._facts["is_made"] = True
        self._facts["raised"] = builtin_class(error)
        self._facts["is_unknown"] = self._is_write and failure.unknown_outcome
        return failure

    def _noted(self, output: ToolOutput) -> Any:
        facts = self._facts
        outcome = output.outcome
        message, commands = output.parts(self._id)
        if adds_messages(commands):
            facts["adds_messages"] = True
        facts["is_made"] = bool(outcome) or (self._request.tool is None and getattr(message, "status", "") != "error")
        if not isinstance(message, ToolMessage):
            return output.output
        if message.status == "error" and (error := outcome.get("error")):
            self._note_exception(error)
        elif message.status != "error" and "value" in outcome:
            self._note_value(output, message)
        message.response_metadata = message.response_metadata | marks(**facts)
        return output.output

    def _note_value(self, output: ToolOutput, message: ToolMessage) -> None:
        """Most values can be read back from the message. Only the others are carried beside it."""
        facts = self._facts
        value = output.result(self._name, message).value
        stored = dump_value(value)
        with suppress(ValueError, TypeError, RecursionError):
            is_data = not isinstance(value, str)
            facts["is_json"] = is_data
            if stored == dump_value(json.loads(message.content) if is_data else message.content):  # type: ignore[arg-type]
                facts["digest"] = content_digest(message.content)
                return
        if output.is_as_returned(message):  # Otherwise a hook inside ours has edited it.
            facts["digest"] = content_digest(message.content)
            facts["value"] = stored

    def _failure(self, text: str) -> ToolMessage:
        return ToolMessage(text.strip(), tool_call_id=self._id, name=self._name, status="error")


def _is_same(error: Exception, own: Any) -> bool:
    """Between threads an error may be copied."""
    return own is not None and (type(own), str(own)) == (type(error), str(error))


def _as_result(error: Exception, text: str) -> Exception:
    """Hooks outside ours can still catch it by its class. If none does, LangChain makes it the call's result."""
    words = text.partition(": ")[2] or text
    fields = {"message": text, "__str__": lambda self: words}
    own: Any = type(error)
    try:
        kind: Any = type(own.__name__, (own, ToolInvocationError), fields)
        failure = kind.__new__(kind)
    except TypeError:  # It is a plain Exception, or its class allows no subclass.
        kind = type(own.__name__, (ToolInvocationError,), fields)
        failure = kind.__new__(kind)
    vars(failure).update(vars(error), message=text)
    failure.args = error.args
    return failure
