"""Reads why a provider ended a reply before it was whole."""

from collections.abc import AsyncGenerator
from contextlib import aclosing

from langchain_core.messages import AIMessageChunk, BaseMessage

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
    "spii model_armor",
    _FAILED: "error failed cancelled abort insufficient_system_resource",
}
_CAUSES = {reason: cause for cause, reasons in _REASONS.items() for reason in reasons.split()}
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
    return _FILTERED if _FILTERED in causes else next(iter(causes), _REFUSED if said else None)


def is_declined(cut: str | None) -> bool:
    """Whether asking again would only be refused again."""
    return bool(cut and cut.startswith((_REFUSED, _FILTERED)))


async def until_finished(chunks: AsyncGenerator[BaseMessage, None]) -> AsyncGenerator[BaseMessage, None]:
    """For a client that takes a stream which just ends for a whole reply."""
    has_ended = False
    async with aclosing(chunks):
        async for chunk in chunks:
            says_so = any(chunk.response_metadata.get(key) for key in (*_KEYS, "done"))
            has_ended = has_ended or says_so or not isinstance(chunk, AIMessageChunk) or bool(why_cut(chunk))
            yield chunk
    if not has_ended:
        raise ConnectionError("The stream ended before the reply did")
