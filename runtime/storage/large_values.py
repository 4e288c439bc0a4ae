"""Stores each large value once. The state, which every checkpoint repeats, holds only a reference to it."""

from dataclasses import dataclass
from hashlib import sha1

from ...configs import PlanfoldError
from .journal import Journal

_LARGE = 100_000


@dataclass(frozen=True)
class LargeValues:
    journal: Journal
    held: dict[str, tuple[str, str]]  # By digest, each reference and text that this invocation has met.

    async def packed(self, text: str) -> str:
        """`text` is JSON, which never starts with the @ of a reference."""
        if len(text) < _LARGE or self.journal.is_deferred:
            return text
        if (digest := sha1(text.encode(), usedforsecurity=False).hexdigest()) not in self.held:
            await self.journal.put_value(digest, text)
            self.held[digest] = f"@{digest}@{self.journal.checkpoint_id}", text
        return self.held[digest][0]

    async def unpacked(self, text: str) -> str:
        if not text.startswith("@"):
            return text
        _, digest, checkpoint_id = text.split("@")
        if digest not in self.held:
            if (found := await self.journal.get_value(digest, checkpoint_id)) is None:
                raise PlanfoldError(
                    "A large result was deleted with this thread's older checkpoints. Start a new thread."
                )
            self.held[digest] = text, found
        return self.held[digest][1]
