"""Where each edge leads: to the node that routing.py has chosen, by way of any hooks, unless one of those jumps."""

from collections.abc import Callable
from typing import Any

from langgraph.graph import END
from langgraph.types import Send
from typing_extensions import TypedDict

from ..runtime.call_log import last_reply
from .middleware import Application, HookNode

Target = str | list[Any]
Edge = Callable[[Any], Target]
_FETCHING = "task_fetching_unit"


class Edges:
    def __init__(self, app: Application, *, runs_while_planning: bool) -> None:
        self.hooks = {hook: app.nodes(hook) for hook in ("before_agent", "before_model", "after_model", "after_agent")}
        self.to_model = self._first("before_model", "retriever")
        self.first = self._first("before_agent", self.to_model)
        self._last = self._first("after_agent", END)
        self._app, self._key = app, app.schema.key
        # At max_concurrency=1 nodes start by name, so the planner is first.
        self._planning = ["planner", _FETCHING] if runs_while_planning else ["planner"]

    def after_node(self) -> Edge:
        def edge(state: Any) -> Target:
            progress = state[self._key("progress")]
            is_shown = progress["next"] == "hooks" or progress["is_aside"]
            return self._after_model(state, self.hooks["after_model"]) if is_shown else self._chosen(state)

        # Given the whole state, LangGraph would merge the messages once more for each edge.
        keys = {self._key("progress"): dict[str, Any], self._key("questions"): list[Any]}
        is_enough = not self._app.hooks.awaits_whole_replies
        edge.__annotations__["state"] = TypedDict("Progress", keys) if is_enough else self._app.state  # type: ignore[operator]
        return edge

    def targets(self, *chosen: str) -> list[str]:
        """The nodes that an edge may lead to, if routing chooses one of these."""
        after_model = [node.name for node in self.hooks["after_model"]] + [_FETCHING, "joiner", self.to_model]
        ways = {"planner": self._planning, "retriever": [self.to_model], END: [self._last], "hooks": after_model}
        return list(dict.fromkeys(target for name in chosen for target in ways.get(name, [name])))

    def after_hook(self, hook: str, node: HookNode) -> tuple[Edge, list[str]]:
        rest = self.hooks[hook][self.hooks[hook].index(node) + 1 :]
        usual = rest[0].name if rest else {"before_agent": self.to_model, "before_model": "retriever"}.get(hook, END)
        ending = self._last if hook == "after_agent" else "joiner"

        def edge(state: Any) -> Target:
            jump = state.get("jump_to") if node.may_jump else None
            if jump in ("end", "model") or (jump == "tools" and _has_open_calls(state)):
                return {"end": ending, "model": self.to_model, "tools": _FETCHING}[jump]
            return self._after_model(state, rest) if hook == "after_model" else usual

        edge.__annotations__["state"] = self._app.state
        onward = [other.name for other in rest] + [_FETCHING, "joiner", self.to_model] * (not rest or node.may_jump)
        if hook == "after_model":
            return edge, list(dict.fromkeys([*onward, _FETCHING, "joiner", self.to_model]))
        return edge, list(dict.fromkeys([usual, *[ending, self.to_model, _FETCHING] * node.may_jump]))

    def _first(self, hook: str, otherwise: str) -> str:
        return next((node.name for node in self.hooks[hook]), otherwise)

    def _chosen(self, state: Any) -> Target:
        name = state[self._key("progress")]["next"]
        if name == "approval" and (questions := state.get(self._key("questions"))):
            return [Send("approval", question) for question in questions]  # Each is an interrupt of its own.
        return self._planning if name == "planner" else {"retriever": self.to_model, END: self._last}.get(name, name)

    def _after_model(self, state: Any, rest: list[HookNode]) -> Target:
        """The next hook, or else what the last AI message calls for, as the hooks have left it."""
        progress = state[self._key("progress")]
        if node := next((node for node in rest if progress["follows_a_call"] or not node.counts_model_calls), None):
            return node.name
        if progress["is_aside"]:
            return self._chosen(state)
        message, made = last_reply(state["messages"])
        is_wave = made or (message and not message.text)  # A hook may have taken every call out.
        if _has_open_calls(state) or (is_wave and any(plan["is_paused"] for plan in progress["plans"])):
            return _FETCHING
        return self.to_model if made and state.get("structured_response") is None else "joiner"


def _has_open_calls(state: Any) -> bool:
    return any(result is None for _, result in last_reply(state["messages"])[1])
