"""What a call asked before its run was paused, perhaps in another process."""

import asyncio
from collections.abc import Mapping, Sequence
from typing import Any

from ....models.langgraph_compat import CHECKPOINTER_KEY, is_resumed, open_checkpoints
from ...core.asking import asked_before


async def earlier_questions(place: Mapping[str, Any]) -> Sequence[Any]:
    """`place` is the call's `configurable`. Planfold's agent says what was asked. Of another, its checkpoint does."""
    known = asked_before.get(None)
    if known is not None:
        return known
    saver = place.get(CHECKPOINTER_KEY)
    if not (saver and is_resumed(place)):
        return ()
    graph = place["checkpoint_ns"].rpartition("|")[0]
    checkpoint_id = open_checkpoints({"configurable": dict(place)})[graph]
    step = {"thread_id": place["thread_id"], "checkpoint_ns": graph, "checkpoint_id": checkpoint_id}
    saved = await asyncio.to_thread(saver.get_tuple, {"configurable": step})
    return [
        question.value
        for task, channel, questions in (saved and saved.pending_writes) or ()
        if place["checkpoint_ns"].endswith(f":{task}") and channel == "__interrupt__"
        for question in questions
    ]
