"""Reads why a provider ended a reply before it was whole."""

import re
from collections.abc import AsyncGenerator
from contextlib import aclosing

from langchain_core.messages import AIMessageChunk, BaseMessage

PAUSED = "the provider paused it"
_LIMIT = "the model stopped at a limit"
_REFUSED = "the model refused"
_FILTERED = "the provider's content filter stopped it"
_FAILED = "the provider could not finish it"
# LangChain's shared reason comes first. The others are for clients that do not set it, or know no name for this one.
_KEYS = ("normalized_finish_reason", "finish_reason", "stop_reason", "stopReason", "done_reason", "status")
_REASONS = {
    _LIMIT: "length max_tokens incomplete context_exceeded model_context_window_exceeded model_length",
    _REFUSED: "refusal",
    _FILTERED: "content_filter content_filtered guardrail_intervened safety recitation blocklist prohibited_content "
    "spii model_armor image_safety image_prohibited_content image_recitation",
    PAUSED: "pause_turn",
    _FAILED: "error failed cancelled abort insufficient_system_resource",
}
_CAUSES = {reason: cause for cause, reasons in _REASONS.items() for reason in reasons.split()}
# Where a server gives its reason in two chunks, LangChain joins them.
_CLEAN = re.compile(
    "(stop|stop_sequence|end_turn|end|eos|eos_token|endoftext|complete|completed|finish|finished"
    "|tool_use|tool_call|tool_calls|function_call)+"
)
_NO_REASON = ("", "none", "null", "finish_reason_unspecified", "in_progress", "queued")
_LONGEST_QUOTE = 300


def why_cut(chunk: BaseMessage) -> str | None:
    """A clause for the user, if this part of a reply says that the reply is not whole."""
    facts = chunk.response_metadata
    blocks = [block for block in chunk.content if isinstance(block, dict)] if isinstance(chunk.content, list) else []
    said = [block.get("refusal") for block in blocks if block.get("type") == "refusal"]
    if words := next(filter(None, [chunk.additional_kwargs.get("refusal"), *said]), None):
        return f'{_REFUSED}: "{" ".join(str(words).split())[:_LONGEST_QUOTE]}"'
    blocked = feedback.get("block_reason") if isinstance(feedback := facts.get("prompt_feedback"), dict) else None
    if (blocked and "UNSPECIFIED" not in str(blocked)) or facts.get("amazon-bedrock-guardrailAction") == "INTERVENED":
        return _FILTERED
    causes = [_CAUSES[reason] for key in _KEYS if (reason := str(facts.get(key)).lower()) in _CAUSES]
    if causes:
        return _FILTERED if _FILTERED in causes else causes[0]
    if said:
        return _REFUSED
    # Providers add reasons, so one that is not known here is not taken for a clean end.
    reasons = _reasons(chunk)
    if reasons and not any(_CLEAN.fullmatch(reason.lower()) for reason in reasons):
        own = next((reason for reason in reasons if reason != "other"), reasons[0])
        return f"the provider ended it with the reason {own[:60]}"
    return None


def _reasons(chunk: BaseMessage) -> list[str]:
    facts = chunk.response_metadata
    given = [value for key in _KEYS if isinstance(value := facts.get(key), str)]
    reasons = [reason for reason in given if reason.lower() not in _NO_REASON]
    # "other" is also LangChain's word for a reason that only says that the stream goes on.
    goes_on = isinstance(chunk, AIMessageChunk) and reasons == ["other"] and len(given) > 1
    return [] if goes_on else reasons


def is_declined(cut: str | None) -> bool:
    """Whether asking again would only be refused again."""
    return bool(cut and cut.startswith((_REFUSED, _FILTERED)))


def is_providers_doing(cut: str | None) -> bool:
    """As opposed to a limit on tokens, or a budget."""
    return is_declined(cut) or bool(cut and cut.startswith("the provider"))


async def until_finished(chunks: AsyncGenerator[BaseMessage, None]) -> AsyncGenerator[BaseMessage, None]:
    """For a client that takes a stream which just ends for a whole reply."""
    has_ended = False
    async with aclosing(chunks):
        async for chunk in chunks:
            says_so = bool(_reasons(chunk) or chunk.response_metadata.get("done"))
            has_ended = has_ended or says_so or not isinstance(chunk, AIMessageChunk) or bool(why_cut(chunk))
            yield chunk
    if not has_ended:
        raise ConnectionError("The stream ended before the reply did")
