"""A named job remembers its rows in a thread of its own, which all its runs share."""

from uuid import UUID

from langchain_core.runnables import RunnableConfig

from ...configs import UsageError
from ...plan.ledger import Task
from ..storage.claims import Claims
from .context import NodeContext

DONE = "An earlier run of the job has done this."
_ENTRIES_IN_A_CHECKPOINT = 50  # Every claim reads the newest one.


class JobMemory:
    def __init__(self, node: NodeContext) -> None:
        self._node = node
        self._owner = f"{node.run.id} {node.config.get('configurable', {}).get('thread_id')}"

    async def passed_over(self) -> dict[str, str]:
        """By key, why each row that another run has is not run."""
        if not self._node.run.job.name:
            return {}
        await self._claims.read()
        return {key: reason for key in self._claims.owners if (reason := self.reason_against(key))}

    def reason_against(self, key: str) -> str | None:
        owner = self._claims.owners.get(key, self._owner) if self._node.run.job.name else self._owner
        if owner == self._owner:
            return None
        thread = owner.partition(" ")[2]
        begun = f"Run {thread} has begun this, and has not finished. If it has stopped, resume or retry it."
        return DONE if key in self._claims.done else begun

    async def refusal(self, task: Task) -> str | None:
        """A row belongs to the run that first comes to one of its writes."""
        if not self._node.run.job.name or task.row is None or task.effect == "read":
            return None
        return None if await self._claims.claim(task.row, self._owner) else self.reason_against(task.row)

    async def settle(self) -> None:
        """A row that is not done is left to later runs, unless it has changed something."""
        node = self._node
        job = node.run.job
        if not job.name:
            return
        await self._claims.read()
        writes = (task for task in node.ledger.tasks.values() if task.effect != "read")
        changed = {task.row for task in writes if task.status == "ok" or task.unknown_outcome}
        done = {key for key, row in job.rows.items() if row["status"] == "done" and not job.has_unreached_rows}
        own = {key for key, owner in self._claims.owners.items() if owner == self._owner}
        await self._claims.settle(self._owner, done=done - self._claims.done, released=own - done - changed)

    @property
    def _claims(self) -> Claims:
        node = self._node
        if not (saver := node.step.journal.saver):
            raise UsageError("A named job remembers its rows in the checkpointer. Give the agent one.")
        node.invocation.job_claims = node.invocation.job_claims or Claims(saver, self._address_of, creates=True)
        return node.invocation.job_claims

    def _address_of(self, entry: int) -> RunnableConfig:
        checkpoint = str(UUID(int=1 + entry // _ENTRIES_IN_A_CHECKPOINT))
        thread = f"planfold-job:{self._node.run.job.name}"
        return {"configurable": {"thread_id": thread, "checkpoint_ns": "", "checkpoint_id": checkpoint}}
