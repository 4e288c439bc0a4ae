"""Plays one logged turn through Planfold, and gives its verdict."""

from collections.abc import Sequence
from functools import lru_cache
from typing import Any

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage

from ..configs import Settings
from ..configs.secrets import Redactor
from ..graphs.factory import create_agent
from ..graphs.row_cells import call_text
from ..models.client import Chat
from ..models.tokens import estimate_tokens
from ..retrieval import ToolIndex
from ..runtime.execution.model_calls import speakers_for
from .bill import tariff_for
from .conversation import Conversation, LoggedCall, Turn
from .differences import Difference, differences
from .metering import Meter, logged_calls, schema_tokens
from .playback import MadeCall, Playback, has_failed
from .stand_ins import PLAYBACK, stand_in

_LONGEST_TEXT = 8000
# Nobody is there to approve, and no turn may learn from another.
_UNATTENDED = {
    "approve_writes": False,
    "approve_held_calls": False,
    "approve_replan_writes": False,
    "plan_cache": False,
    "learn_examples": False,
}


class Player:
    def __init__(
        self,
        index: ToolIndex,
        model: Chat,
        settings: Settings,
        *,
        live_reads: bool,
        system_prompt: str | None,
        callbacks: Sequence[BaseCallbackHandler],
    ) -> None:
        settings = settings.model_copy(update=_UNATTENDED | ({} if live_reads else {"tool_rate": {}}))
        stand_ins = index._with_tools(map(stand_in, index.catalogue))
        self.tariff = tariff_for({role: one.model.price for role, one in speakers_for(model, settings).items()})
        self._catalogue = index.catalogue
        self._live_reads = live_reads
        self._system_prompt = system_prompt
        self._callbacks = callbacks
        self._schema_tokens = schema_tokens(index.catalogue)
        self._redact = Redactor()
        self._agent = lru_cache(8)(
            lambda prompt: create_agent(model, stand_ins, settings.strategy, prompt, settings=settings)
        )
        self._agent(system_prompt)  # A bad setting is one error, and not a failure of every turn.

    async def play(self, conversation: Conversation, turn: Turn) -> dict[str, Any]:
        """The turn's result, as docs/compare.md describes it."""
        logged = turn.calls
        system_prompt = conversation.system_prompt or self._system_prompt
        obstacle = self._obstacle(turn, logged)
        playback = Playback([] if obstacle else logged, self._catalogue, self._live_reads)
        meter = Meter()
        run: dict[str, Any] = {}
        raised = None
        if not obstacle:
            config: Any = {
                "configurable": {PLAYBACK: playback},
                "callbacks": [meter, *self._callbacks],
                "metadata": {"compare_conversation": conversation.where, "compare_turn": turn.number},
            }
            try:
                run = (await self._agent(system_prompt).ainvoke({"messages": turn.history}, config))["run"]
            except Exception as error:
                raised = f"{type(error).__name__}: {error}"

        found = differences(playback, [task for task in run.get("tasks", ()) if task["held"]], self._catalogue)
        verdict, reason = ("not comparable", obstacle) if obstacle else _verdict(playback, found, run, raised)
        if verdict in ("failed", "not comparable"):  # What was left out proves nothing.
            found = [difference for difference in found if difference.kind != "missing"]

        theirs = list(logged_calls(turn, self._schema_tokens + estimate_tokens(system_prompt or "")))
        ours = list(meter.calls(is_first_turn=turn.number == 1))
        # An estimate beside a provider's count would favour one side, so both are counted in the same way.
        is_estimate = not all(call.reported for call in (*theirs, *ours))
        spent = run.get("usage", {}).get("cost")
        if spent is None:
            spent = self.tariff.bill(ours, False)["bill"] if self.tariff.unit == "USD" else 0
        return {
            "conversation": self._shown(conversation.where),
            "turn": turn.number,
            "verdict": verdict,
            "reason": reason and self._shown(reason),
            "request": self._shown(turn.request),
            "differences": [self._difference(difference) for difference in found],
            "has_writes": any(call.may_write for call in playback.made),
            "estimated": is_estimate,
            "log": {
                "answer": self._shown(turn.answer),
                "calls": [self._call(call.tool, call.args, "failed" if has_failed(call) else None) for call in logged],
                **self.tariff.bill(theirs, is_estimate),
            },
            "planfold": {
                "answer": self._shown(run.get("answer") or ""),
                "calls": [self._call(call.spec.name, call.args, _note(call)) for call in playback.made],
                "plans": [self._shown(plan) for plan in run.get("plans", ())],
                **self.tariff.bill(ours, is_estimate),
            },
            "raised": raised is not None,
            "budget": run.get("budget"),
            "spent": spent,
        }

    def _obstacle(self, turn: Turn, logged: list[LoggedCall]) -> str | None:
        """Why no model call is worth making for this turn."""
        if not any(isinstance(message, AIMessage) for message in turn.work):
            return "The log has no reply to this request."
        for call in logged:
            if call.tool not in self._catalogue.by_name:
                return f"The log calls '{call.tool}', which is not among the tools. Add its source."
            if call.result is None:
                return f"The log has no result for its call of '{call.tool}'."
        return None

    def _difference(self, difference: Difference) -> dict[str, Any]:
        return {
            "kind": difference.kind,
            "tool": difference.tool,
            "undeclared": self._catalogue.by_name[difference.tool].effect is None,
            "text": self._shown(difference.text),
        }

    def _call(self, tool: str, args: dict[str, Any], note: str | None) -> dict[str, Any]:
        spec = self._catalogue.by_name.get(tool)
        effect = spec.effect if spec and spec.effect else "undeclared"
        return {"text": self._shown(call_text(tool, args)), "effect": effect, "note": note}

    def _shown(self, text: str) -> str:
        """A log may hold secrets that this process does not know, so whatever has the form of one goes too."""
        text = self._redact.error(str(text))
        left = len(text) - _LONGEST_TEXT
        return f"{text[:_LONGEST_TEXT]} [… {left:,} more characters]" if left > 0 else text


def _verdict(
    playback: Playback, found: list[Difference], run: dict[str, Any], raised: str | None
) -> tuple[str, str | None]:
    kinds = {difference.kind for difference in found}

    # 1. No run came back.
    if raised:
        return "failed", raised

    # 2. A wrong write stands, whatever else happened.
    if kinds & {"argument", "extra"}:
        return "differs", "Calls that the log lacks got made-up results, so Planfold's answer may be off."

    # 3. A read got no result. One that only started early, on a line that the plan never came to, does not count.
    failed_tools = {task["tool"] for task in run["tasks"] if task["reached"] and task["status"] == "error"}
    for call in playback.made:
        if not (call.may_write or call.logged or call.is_live) and call.spec.name in failed_tools:
            return "not comparable", f"There is no result for the read {call_text(call.spec.name, call.args)}."

    # 4. The user would have been asked.
    if "held" in kinds:
        return "held", "Planfold would have asked the user before it went on."

    # 5. The run failed, and not just because it was given a logged error.
    got_an_error = any(call.logged and has_failed(call.logged) for call in playback.made)
    if run["budget"] or (run["status"] != "ok" and not got_an_error):
        return "failed", run["error"] or "The run did not finish."

    return ("differs" if found else "same"), None


def _note(call: MadeCall) -> str | None:
    if call.logged:
        return "failed" if has_failed(call.logged) else None
    return "read live" if call.is_live else "not in the log"
