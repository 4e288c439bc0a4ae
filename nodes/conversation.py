"""Reads the request, and the earlier turns that fit their budget, out of the messages."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, HumanMessage, SystemMessage, ToolMessage

from ..configs.secrets import Redactor
from ..models.tokens import estimate_tokens
from ..plan.errors import clip
from ..plan.functions import quote
from ..plan.values import to_text
from .brief import Brief
from .evidence import JOINED
from .excerpt import excerpt
from .run import Run

_KNOWN_TOKENS = 500


def last_request(messages: Sequence[BaseMessage]) -> BaseMessage | None:
    return next((message for message in reversed(messages) if isinstance(message, HumanMessage)), None)


def history(messages: Sequence[BaseMessage], tokens: int) -> list[BaseMessage]:
    """What was asked and answered. Tool calls are left out: their results are offered by name."""
    request, kept, room, redact = last_request(messages), [], tokens, Redactor()
    for message in reversed(_with_unfinished_runs(messages)):
        is_answer = isinstance(message, AIMessage) and not message.tool_calls
        if message is request or not (is_answer or isinstance(message, HumanMessage)) or not message.text:
            continue
        text = excerpt(redact(str(message.text)), tokens * 2)
        if (room := room - estimate_tokens(text) - 4) < 0:
            break
        kept.append(AIMessage(text) if is_answer else HumanMessage(text))
    while kept and isinstance(kept[-1], AIMessage) and room < 0:  # Some providers insist that a user speaks first.
        kept.pop()
    return kept[::-1]


def _with_unfinished_runs(messages: Sequence[BaseMessage]) -> list[BaseMessage]:
    """A run that a new message cut short has no answer to tell of its calls, and they would be planned again."""
    told: list[BaseMessage] = []
    calls: dict[str | None, str] = {}
    made: list[str] = []
    for message in messages:
        if isinstance(message, AIMessage):
            calls = {call["id"]: f"{call['name']} {clip(to_text(call['args']), 200)}" for call in message.tool_calls}
            made = made if calls else []
        elif isinstance(message, ToolMessage) and message.tool_call_id in calls:
            made.append(f"{calls[message.tool_call_id]}: {message.status}")
        elif isinstance(message, HumanMessage) and made:
            told.append(AIMessage(f"That was left unfinished. Calls already made: {quote('; '.join(made))}"))
            made = []
        told.append(message)
    return told


def brief(run: Run, share: float, *, feedback: str = "", can_replan: bool = False) -> Brief:
    """`share` is the part of each budget to use: less than 1 after a prompt was too long."""
    messages, progress, catalogue = run.state["messages"], run.progress, run.agent.index.catalogue
    instructions = [run.agent.instructions, *(m.text for m in messages if isinstance(m, SystemMessage))]
    offered = [catalogue.by_name[name] for name in progress.offered if name in catalogue.by_name]
    return Brief(
        request=progress.request,
        tools=offered[: max(2, round(len(offered) * share))],
        history=history(messages, int(run.settings.history_tokens * share)),
        instructions="\n".join(filter(None, instructions)) or None,
        known=_known(run, int(_KNOWN_TOKENS * share)),
        feedback=feedback,
        can_replan=can_replan,
        now=progress.now,
        attachments=_attachments(last_request(messages)),
        has_more_tools=len(offered) < len(catalogue),
    )


def _known(run: Run, tokens: int) -> dict[str, str]:
    known = []
    for name in reversed(run.results.stored):
        about = run.redact(run.results.about(name))
        if (tokens := tokens - estimate_tokens(name + about)) < 0:
            break
        known += [(name, about)] * (name != JOINED)
    return dict(reversed(known))


def _attachments(request: BaseMessage | None) -> list[Any]:
    blocks = request.content if request and isinstance(request.content, list) else []
    return [block for block in blocks if isinstance(block, dict) and block.get("type") != "text"]
