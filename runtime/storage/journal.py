"""Makes each call durable as it ends, in the middle of a graph step.

Entries are pending writes on the step's own checkpoint. So they need nothing but the checkpointer, are deleted with
the thread, and are not seen by time travel, which forks a new checkpoint.
"""

import asyncio
import json
from collections.abc import Callable
from typing import Any, Literal
from uuid import uuid4

from langchain_core.runnables import RunnableConfig
from langgraph.checkpoint.base import CheckpointTuple
from langgraph.runtime import ExecutionInfo

from ...configs import PlanfoldError
from ...models.langgraph_compat import checkpointer_of, open_checkpoints, stores_only_at_exit
from .claims import Claims
from .migrations import STATE_VERSION, require_known
from .saver import Saver

Kind = Literal["task", "call", "draft", "flight"]
_CHANNEL = "planfold_journal"
_VALUES = "planfold_value_"
_LONGEST_WAIT = 60


class Journal:
    def __init__(
        self, config: RunnableConfig, step: ExecutionInfo, key: Callable[[str], str], *, blocking: bool
    ) -> None:
        """`key` gives the name in the graph's state of one of our own keys."""
        self.checkpoint_id = step.checkpoint_id
        checkpointer = checkpointer_of(config)
        self.saver = Saver(checkpointer, blocking) if checkpointer else None
        self._writes = bool(self.saver) and not stores_only_at_exit(config)
        self.is_deferred = bool(self.saver) and not self._writes  # The state will be stored, but this step is not.
        self._attempt = uuid4().hex
        self._claims: dict[str, Claims] = {}
        self._key = key
        thread = str(step.thread_id)  # LangGraph stores a number or a UUID as text.
        self._checkpoints: dict[str, RunnableConfig] = {
            name: {"configurable": {"thread_id": thread, "checkpoint_ns": name, "checkpoint_id": id}}
            for name, id in open_checkpoints(config).items()
        }
        self._own = self._checkpoints.pop(step.checkpoint_ns.rpartition("|")[0])
        self._found: list[tuple[Kind, dict[str, Any]]] | None = None
        self._unsaved: list[str] = []
        self._batches = 0
        self._lock = asyncio.Lock()

    async def recover(self, kind: Kind) -> list[dict[str, Any]]:
        """What an earlier attempt at this step recorded, oldest first."""
        async with self._lock:
            if self._found is None:
                self._found = await self._read() if self.saver else []
        return [entry for found, entry in self._found if found == kind]

    async def left_unfinished(self, kind: Kind = "task") -> list[dict[str, Any]]:
        """The entries since the run's state was last stored, also of steps that were cancelled before this input."""
        stored = await self._stored(self._own) if self.saver else None
        tasks = []
        version = stored and stored.checkpoint["channel_versions"].get(self._key("progress"))
        while stored and stored.checkpoint["channel_versions"].get(self._key("progress")) == version:
            tasks[:0] = [one for batch in _batches(stored) for found, one in batch["entries"] if found == kind]
            stored = await self._get(stored.parent_config) if stored.parent_config else None
        return tasks

    def note(self, kind: Kind, entry: dict[str, Any]) -> None:
        """Add an entry to the next write."""
        if self._writes:
            self._unsaved.append(json.dumps([kind, entry]))

    async def record(self, kind: Kind, entry: dict[str, Any]) -> None:
        """Return once the entry is stored. Entries that arrive during one write share the next."""
        if not (self.saver and self._writes):
            return
        self.note(kind, entry)
        mine = self._unsaved
        async with self._lock:
            if mine is not self._unsaved:
                return
            count = len(mine)
            self._unsaved = []
            self._batches += 1
            batch = f'{{"version": {STATE_VERSION}, "number": {self._batches}, "entries": [{",".join(mine)}]}}'
            try:
                await self._put(_CHANNEL, batch)
            except BaseException:
                mine[count:], self._unsaved = self._unsaved, mine  # So that no waiter takes its entry for stored.
                raise

    async def put_value(self, digest: str, text: str) -> None:
        if self._writes:
            await self._put(_VALUES + digest, text)

    async def get_value(self, digest: str, checkpoint_id: str) -> str | None:
        return next(iter(await self._written(checkpoint_id, _VALUES + digest)), None)

    async def claim(self, key: str, decided_at: str, kept_at: str, claimant: str = "") -> bool:
        """Whether this is the first attempt, in any process, to make a call that was approved at a checkpoint.

        A named claimant may claim again. Claims are kept at a small checkpoint, if there is one, since each reads it.
        """
        claims = self._claims_at(kept_at or decided_at)
        return not claims or await claims.claim(f"{decided_at} {key}", claimant or self._attempt)

    async def has_claims(self, kept_at: str) -> bool:
        if not (claims := self._claims_at(kept_at or self.checkpoint_id)):
            return False
        await claims.read()
        return any(key.startswith(self.checkpoint_id) for key in claims.owners)

    def _claims_at(self, checkpoint_id: str) -> Claims | None:
        if self.saver and checkpoint_id not in self._claims:
            self._claims[checkpoint_id] = Claims(self.saver, lambda _: self._at(checkpoint_id), creates=False)
        return self._claims.get(checkpoint_id)

    def _at(self, checkpoint_id: str) -> RunnableConfig:
        return {"configurable": {**self._own.get("configurable", {}), "checkpoint_id": checkpoint_id}}

    async def _put(self, channel: str, value: str) -> None:
        if self.saver:
            await self.saver.write(self._own, channel, value, uuid4())

    async def _get(self, config: RunnableConfig) -> CheckpointTuple | None:
        return await self.saver.get(config) if self.saver else None

    async def _written(self, checkpoint_id: str, prefix: str) -> list[Any]:
        stored = await self._get(self._at(checkpoint_id))
        return [value for _, channel, value in (stored and stored.pending_writes) or () if channel.startswith(prefix)]

    async def _read(self) -> list[tuple[Kind, dict[str, Any]]]:
        for parent in self._checkpoints.values() if self._writes else ():
            await self._stored(parent)
        stored = await self._stored(self._own)
        writes = (stored and stored.pending_writes) or []
        batches = _batches(stored) if stored else []
        self._batches = batches[-1]["number"] if batches else self._batches
        # A planner whose own write was stored will not run again, even if nothing was journalled.
        drafts: list[Any] = [("draft", write[2]) for write in writes if write[1] == self._key("draft") and write[2]]
        return [tuple(entry) for batch in batches for entry in batch["entries"]] + drafts

    async def _stored(self, config: RunnableConfig) -> CheckpointTuple | None:
        """LangGraph stores a checkpoint while its step already runs, and entries would be lost without it."""
        delay = 0.002
        while delay < _LONGEST_WAIT / 3:  # The delays add up to three times the last.
            stored = await self._get(config)
            if stored or not self._writes:
                return stored
            await asyncio.sleep(delay := delay * 1.5)
        raise PlanfoldError("The checkpointer did not store the run, so no tool was called. Check its database.")


def _batches(stored: CheckpointTuple) -> list[dict[str, Any]]:
    batches = [json.loads(value) for _, channel, value in stored.pending_writes or () if channel == _CHANNEL]
    for batch in batches:
        require_known(batch["version"])
    return sorted(batches, key=lambda batch: batch["number"])
