"""Answers one turn's calls from the log, and notes them."""

import json
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from langchain_core.messages import ToolMessage

from ..tools.core.calling import CallContext, call_tool, sees_the_state
from ..tools.core.catalogue import Catalogue
from ..tools.core.errors import ToolError
from ..tools.core.spec import ToolSpec
from .arguments import spelled
from .conversation import LoggedCall

NO_RESULT = "This call's result is not available."


@dataclass
class MadeCall:
    spec: ToolSpec
    args: dict[str, Any]
    logged: LoggedCall | None = None
    """The logged call whose result it got."""
    is_live: bool = False

    @property
    def may_write(self) -> bool:
        return self.spec.effect != "read"


class Playback:
    def __init__(self, logged: list[LoggedCall], catalogue: Catalogue, live_reads: bool) -> None:
        self.made: list[MadeCall] = []
        self.unused = list(logged)
        self._catalogue = catalogue
        self._live_reads = live_reads
        self._by_key: dict[str, list[LoggedCall]] = {}
        self._read_since_a_write: dict[str, LoggedCall] = {}
        for call in logged:
            self._by_key.setdefault(self._key(call.tool, call.args), []).append(call)

    async def answer(self, tool: str, args: dict[str, Any]) -> Any:
        call = MadeCall(self._catalogue.by_name[tool], args)
        self.made.append(call)
        key = self._key(tool, args)
        if waiting := self._by_key.get(key):
            call.logged = waiting.pop(0)
            self.unused.remove(call.logged)
        if call.may_write:
            self._read_since_a_write.clear()
            return _value(call.logged, call.spec) if call.logged else self._made_up(call.spec)
        call.logged = call.logged or self._read_since_a_write.get(key)
        if call.logged:
            self._read_since_a_write[key] = call.logged
            return _value(call.logged, call.spec)
        return await self._read(call)

    def _key(self, tool: str, args: dict[str, Any]) -> str:
        return json.dumps([tool, spelled(args, self._catalogue.by_name[tool].parameters)], sort_keys=True)

    def _made_up(self, spec: ToolSpec) -> Any:
        """The turn differs already. An error here would hide the writes that come after this one."""
        similar = next((call for call in self.unused if call.tool == spec.name and not has_failed(call)), None)
        return _value(similar, spec) if similar else "Done."

    async def _read(self, call: MadeCall) -> Any:
        """The only place where a real tool is called."""
        spec = call.spec
        can_run = not (spec.tool.metadata or {}).get("described_only") and not sees_the_state(spec)
        if not (self._live_reads and spec.effect == "read" and can_run):
            raise ToolError(NO_RESULT)
        result = await call_tool(spec, call.args, CallContext({"callbacks": []}, {}, None, []), "live")
        call.is_live = True
        return result.value


def has_failed(call: LoggedCall) -> bool:
    return call.result is not None and call.result.status == "error"


def _value(call: LoggedCall, spec: ToolSpec) -> Any:
    """What the tool returned, as far as its message shows."""
    message = call.result or ToolMessage("", tool_call_id="")
    if has_failed(call):
        raise ToolError(message.text)
    if isinstance(message.artifact, dict) and message.artifact.get("structured_content") is not None:
        return message.artifact["structured_content"]
    if isinstance(message.content, str) and (spec.returns or {}).get("type") != "string":
        with suppress(ValueError, RecursionError):
            value = json.loads(message.content)
            if spec.returns or isinstance(value, dict | list):  # Otherwise "007" and "5" may well be text.
                return value
    return message.content
