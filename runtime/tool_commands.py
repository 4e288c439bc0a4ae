"""The Commands that a plan's tools return: seen by the calls that follow, journalled, and applied in program order."""

import base64
import json
from typing import TYPE_CHECKING, Any

from langchain_core.messages import BaseMessage
from langgraph.types import Command

from ..models.langgraph_compat import checkpointer_of, writes_of
from ..plan.ledger import Task

if TYPE_CHECKING:
    from .context import NodeContext


class ToolCommands:
    def __init__(self, node: "NodeContext") -> None:
        self.state, self.leaves_the_graph = node.app_state, False
        self._node, self._saver = node, checkpointer_of(node.config)
        self._by_task: dict[str, list[Command[Any]]] = {}
        for task in node.ledger.tasks.values():
            if task.commands and self._saver:  # Its step crashed.
                kind, data = json.loads(task.commands)
                self._note(
                    task, [Command(**one) for one in self._saver.serde.loads_typed((kind, base64.b64decode(data)))]
                )

    def add(self, task: Task, commands: list[Command[Any]]) -> None:
        if self._saver:
            parts = [{"graph": one.graph, "goto": one.goto, "update": dict(writes_of(one))} for one in commands]
            kind, data = self._saver.serde.dumps_typed(parts)
            task.commands = json.dumps([kind, base64.b64encode(data).decode()])
        self._note(task, commands)

    def apply(self) -> list[BaseMessage]:
        """Returns the messages that they add, which have to follow the results."""
        node, added = self._node, list[BaseMessage]()
        # Writes start in program order. Reads may start early, but not past a write.
        for task in sorted(map(node.ledger.tasks.__getitem__, self._by_task), key=self._place):
            task.commands = ""
            for command in self._by_task[task.id]:
                if command.graph is None:
                    added += (one for key, value in writes_of(command) if key == "messages" for one in value)
                    node.write_app_state([write for write in writes_of(command) if write[0] != "messages"])
                else:
                    node.parent_commands.append(command)
        return added

    def _place(self, task: Task) -> tuple[int, float]:
        return task.line, task.started

    def _note(self, task: Task, commands: list[Command[Any]]) -> None:
        self._by_task[task.id] = commands
        for command in commands:
            self.leaves_the_graph |= command.graph is not None
            if command.graph is None:
                self.state = self._node.agent.schema.applied(self.state, writes_of(command))
