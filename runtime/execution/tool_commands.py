"""The Commands that a plan's tools return: seen by the calls that follow, journalled, and applied in program order."""

import base64
import json
from typing import Any

from langchain_core.messages import BaseMessage
from langgraph.checkpoint.serde.jsonplus import JsonPlusSerializer
from langgraph.types import Command, Send

from ...models.langgraph_compat import checkpointer_of, writes_of
from ...plan.ledger import Task
from .context import NodeContext


class ToolCommands:
    def __init__(self, node: NodeContext) -> None:
        self.state = node.app_state
        self.leaves_the_graph = False
        self._node = node
        saver = checkpointer_of(node.config)
        self._is_journalled = bool(saver)
        self._serde = saver.serde if saver else JsonPlusSerializer()
        self._by_task: dict[str, list[Command[Any]]] = {}
        for task in node.ledger.tasks.values():
            if task.commands:  # Its step crashed, or its plan was paused.
                kind, data = json.loads(task.commands)
                self._note(task, [Command(**one) for one in self._serde.loads_typed((kind, base64.b64decode(data)))])

    def add(self, task: Task, commands: list[Command[Any]]) -> None:
        if self._is_journalled:
            self._store(task, commands)
        self._note(task, commands)

    def apply(self, *, is_paused: bool) -> list[BaseMessage]:
        """Returns the messages that they add, which have to follow the results."""
        node = self._node
        added = list[BaseMessage]()
        sends = list[Any]()
        # Calls that return Commands start in program order.
        for task in sorted(map(node.ledger.tasks.__getitem__, self._by_task), key=lambda task: task.started):
            task.commands = ""
            commands = self._by_task[task.id]
            for command in commands:
                if command.graph is None:
                    added += (one for key, value in writes_of(command) if key == "messages" for one in value)
                    node.write_app_state([write for write in writes_of(command) if write[0] != "messages"])
                elif not _sends(command):
                    node.parent_commands.append(command)
            if (own := [*filter(_sends, commands)]) and is_paused and not self.leaves_the_graph:
                self._store(task, own)
            else:
                sends += (send for command in own for send in _sends(command))
        node.parent_commands[:0] = [Command(graph=Command.PARENT, goto=sends)] * bool(sends)
        return added

    def _store(self, task: Task, commands: list[Command[Any]]) -> None:
        parts = [{"graph": one.graph, "goto": one.goto, "update": dict(writes_of(one))} for one in commands]
        kind, data = self._serde.dumps_typed(parts)
        task.commands = json.dumps([kind, base64.b64encode(data).decode()])

    def _note(self, task: Task, commands: list[Command[Any]]) -> None:
        self._by_task[task.id] = commands
        for command in commands:
            self.leaves_the_graph |= command.graph is not None and not _sends(command)
            if command.graph is None:
                self.state = self._node.agent.schema.applied(self.state, writes_of(command))


def adds_messages(commands: list[Command[Any]]) -> bool:
    """Beside the call's own result."""
    return any(key == "messages" for command in commands for key, _ in writes_of(command))


def _sends(command: Command[Any]) -> list[Send]:
    """As in LangChain, hand-offs that only send work are gathered, and leave together."""
    is_gathered = command.graph == Command.PARENT and isinstance(command.goto, list) and not command.update
    return list(command.goto) if is_gathered and all(isinstance(one, Send) for one in command.goto) else []  # type: ignore[arg-type]
