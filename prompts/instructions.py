"""The prompts. What never changes comes first, so that providers' caches hit."""

import json
import re
from collections.abc import Container, Sequence
from functools import lru_cache
from typing import Any

from langchain_core.messages import HumanMessage, SystemMessage

from ..configs import Settings
from ..configs.secrets import Redactor
from ..models.streaming import Prompt
from ..models.tokens import BYTES_PER_TOKEN, estimate_tokens
from ..retrieval.finder import Choice, Need
from ..retrieval.index import ToolIndex
from ..retrieval.replies import Ask
from ..retrieval.selection import select
from ..tools.core.signature import signature
from ..tools.core.spec import ToolSpec
from .catalogue import Overview, fitting, is_current, key_of, nearest_first, overview, signatures, source_notes
from .exchanges import Exchange
from .rules import (
    ASK_PLANNER,
    DATA_RULE,
    LLM_RULE,
    MORE_TOOLS,
    NO_MORE_PLANS,
    OTHER_NAMES,
    PAGING,
    REPAIR,
    REPLAN,
    RULES,
    UNCLEAR,
)
from .situation import Situation
from .transcript import Audience, Transcript, joined, transcript

_PAGED = re.compile(r"page|cursor|(?:^|_)after$|next_?token", re.IGNORECASE)
_USABLE = 0.9  # Of the window. The rest is for the reply.
_FOR_TOOLS = 0.5  # Of that, at most.
_ASKED = {
    "str": "the answer",
    "int": "a whole number",
    "float": "a number",
    "bool": "yes or no",
    "dict": "a JSON object",
}


class PlanEditor:
    """Stands between the planner's stream and its reader. This one changes nothing."""

    def feed(self, text: str) -> str:
        return text

    def close(self) -> str:
        return ""


class Prompter:
    """How a capable model is prompted. All that differs for a small one overrides this, in small/prompter.py."""

    is_capable = True
    """Whether the model's yes in a second look is worth anything, and more tools help it."""

    def __init__(self, settings: Settings, window: int, inputs: Container[str]) -> None:
        """`window` is in tokens, and `inputs` names what the model takes beside text, as its profile does."""
        self.window = window
        self._settings = settings
        self._inputs = inputs
        self._overview = lru_cache(16)(lambda specs: overview(specs, settings))

    @property
    def result_tokens(self) -> int:
        """For the results that a plan did not ask to see."""
        return min(self._settings.evidence_tokens, self.window // 2)

    def select_tools(self, index: ToolIndex, need: Need, settings: Settings, ask: Ask | None) -> list[Choice]:
        if (standing := self._overview(index.catalogue)).is_whole:
            return [Choice(spec, "unranked", "the catalogue is small") for spec in index.catalogue]
        return select(index, need, settings, ask, is_listed=standing.has_all_names)

    def prompt(self, situation: Situation) -> tuple[Prompt, Exchange]:
        """For planner and joiner alike, with what it adds to the conversation."""
        catalogue = situation.catalogue
        tokens = int(self.window * situation.share * _USABLE)
        standing = self._overview(catalogue) if catalogue else Overview()
        tools = situation.tools
        if estimate_tokens(standing.text) > tokens * _FOR_TOOLS:
            tools = nearest_first(tools, situation.request) if standing.is_whole else tools
            standing = Overview()
        tools = [] if standing.is_whole else fitting(tools, int(tokens * _FOR_TOOLS))
        system = _system(situation, standing)
        tokens -= sum(estimate_tokens(message.text) for message in system)
        said = self._transcript(situation, tokens)
        new = [spec for spec in tools if key_of(spec) not in said.told]
        needed = sum(estimate_tokens(signature(spec)) for spec in new)
        if new and said.size // BYTES_PER_TOKEN + needed > tokens:
            said = self._transcript(situation, tokens - needed)
            new = [spec for spec in tools if key_of(spec) not in said.told]
        exchange = Exchange(notes=self._notes(situation, said, new), tools=signatures(new))
        said.tell(exchange)
        documented = None if standing.is_whole else frozenset(key.rpartition(" ")[0] for key in said.told)
        return Prompt([*system, *said.messages()], is_cached=True, documented=documented), exchange

    def _transcript(self, situation: Situation, tokens: int) -> Transcript:
        catalogue = situation.catalogue
        by_name = getattr(catalogue, "by_name", None) or {spec.name: spec for spec in catalogue}
        room = max(tokens, 0) * BYTES_PER_TOKEN
        history = self._settings.history_tokens
        most_history = history * BYTES_PER_TOKEN if history else room
        audience = Audience(lambda key: is_current(key, by_name), self._inputs)
        return transcript(situation.messages, situation.exchanges, room, most_history, audience)

    def plan_editor(self, situation: Situation) -> PlanEditor:
        return PlanEditor()

    def llm_step(self, text: str, kind: str | list[Any], system_prompt: str | None) -> Prompt:
        """`text` is never cut: a reply to an excerpt could be written back over the whole."""
        rule = f"Reply with only {wanted_reply(kind)}. {DATA_RULE * ('<data>' in text)}".strip()
        return Prompt([SystemMessage("\n\n".join(filter(None, [system_prompt, rule]))), HumanMessage(Redactor()(text))])

    def _other_names(self, situation: Situation, said: Transcript, new: list[ToolSpec]) -> list[str]:
        """Those that the conversation does not have yet."""
        lines = (line for notes in said.notes for line in notes.splitlines() if line.startswith(OTHER_NAMES))
        known = {name for line in lines for name in line.removeprefix(OTHER_NAMES).strip().split(", ")}
        unseen = (spec for spec in situation.named if spec not in new and key_of(spec) not in said.told)
        return [spec.plan_name for spec in unseen if spec.plan_name not in known] if situation.share == 1 else []

    def _notes(self, situation: Situation, said: Transcript, new: list[ToolSpec]) -> str:
        today = f"Today: {situation.now:%a %Y-%m-%d}"
        standing = [today] * bool(situation.catalogue) + [PAGING] * _is_paged(new) + source_notes(new)
        notes = [note for note in standing if not any(note in earlier for earlier in said.notes)]
        if names := self._other_names(situation, said, new):
            notes.append(f"{OTHER_NAMES} {', '.join(names)}")
        if not situation.plans:  # Their plans have been folded away, or were made by an earlier release.
            notes += [f"{name} = {about}" for name, about in situation.known.items() if not said.mentions(name)]
        if situation.why_unclear:
            notes.append(UNCLEAR.format(situation.why_unclear))
        elif not situation.is_joining:
            notes.append({"repair": REPAIR, "replan": REPLAN}.get(situation.origin, ""))
        elif not situation.can_replan:
            notes.append(NO_MORE_PLANS)
        elif self._settings.joiner_model:
            notes.append(ASK_PLANNER)
        return "\n".join(filter(None, notes))


def wanted_reply(kind: str | list[Any]) -> str:
    """What an `llm()` step of this type asks for."""
    if isinstance(kind, list):
        return f"one of: {json.dumps(kind, ensure_ascii=False, default=str)}"
    return _ASKED.get(kind, f"a JSON {kind}")


def _system(situation: Situation, standing: Overview) -> list[SystemMessage]:
    catalogue = situation.catalogue
    general = RULES if situation.has_llm else RULES.replace(LLM_RULE, "")
    rules = [general, PAGING * _is_paged(catalogue) if standing.is_whole else MORE_TOOLS] if catalogue else []
    own = [message.content for message in situation.system_messages]
    parts = [part for part in ("\n".join(filter(None, rules)), *own, standing.text) if part]
    return [SystemMessage(joined(parts))] if parts else []


def _is_paged(tools: Sequence[ToolSpec]) -> bool:
    return any(_PAGED.search(name) for spec in tools for name in spec.aliases)
