"""Lets only one of several processes have a key, such as an approved call or a job's row, on any checkpointer.

All of them add numbered entries to one log. Only the first write of each number is kept, so whoever finds its own entry
there has seen every earlier one. Claims that arrive during one write share the next.
"""

import asyncio
import json
from collections.abc import Callable, Collection
from typing import Any
from uuid import NAMESPACE_OID, uuid4, uuid5

from langchain_core.runnables import RunnableConfig

from ...configs import PlanfoldError
from .saver import Saver

VERSION = 1
_CHANNEL = "planfold_claims"


class Claims:
    def __init__(self, saver: Saver, address_of: Callable[[int], RunnableConfig], *, creates: bool) -> None:
        """`address_of` gives the checkpoint that holds an entry. With `creates`, those are made as they are needed."""
        self.owners: dict[str, str] = {}
        self.done: set[str] = set()
        self._saver = saver
        self._address_of = address_of
        self._creates = creates
        self._created: Any = None
        self._count = 0
        self._wanted: dict[str, set[str]] = {}  # By owner.
        self._lock = asyncio.Lock()

    async def read(self) -> None:
        async with self._lock:
            await self._catch_up()

    async def claim(self, key: str, owner: str) -> bool:
        """An owner may claim again."""
        if self.owners.get(key) == owner and key not in self.done:
            return True
        self._wanted.setdefault(owner, set()).add(key)
        await asyncio.sleep(0)  # Calls that start together ask together.
        async with self._lock:
            if wanted := self._wanted.pop(owner, None):
                await self._add(owner, {"begun": wanted})
        return self.owners.get(key) == owner

    async def settle(self, owner: str, *, done: Collection[str], released: Collection[str]) -> None:
        async with self._lock:
            await self._add(owner, {"done": done, "released": released})

    async def _add(self, owner: str, changes: dict[str, Collection[str]]) -> None:
        while True:
            own = {
                kind: [key for key in keys if self.owners.get(key, owner) == owner] for kind, keys in changes.items()
            }
            if not any(own.values()):
                return
            number = self._count
            entry = {"version": VERSION, "token": uuid4().hex, "owner": owner, **own}
            address = self._address_of(number)
            if self._creates and address != self._created:
                await self._saver.create(address)
                self._created = address
            await self._saver.write(
                address, f"{_CHANNEL}_{number}", json.dumps(entry), uuid5(NAMESPACE_OID, str(number))
            )
            if entry["token"] in await self._catch_up():
                return
            if self._count == number:  # This checkpointer no longer has the checkpoint, so nobody else can use it.
                return self._apply(entry)

    async def _catch_up(self) -> list[str]:
        """Returns the tokens of the entries that were new."""
        tokens = []
        address = None
        while address != self._address_of(self._count):
            address = self._address_of(self._count)
            stored = await self._saver.get(address)
            entries = {channel: value for _, channel, value in (stored and stored.pending_writes) or ()}
            while text := entries.get(f"{_CHANNEL}_{self._count}"):
                self._apply(entry := json.loads(text))
                tokens.append(entry["token"])
        return tokens

    def _apply(self, entry: dict[str, Any]) -> None:
        if entry["version"] != VERSION:
            raise PlanfoldError(
                f"This was stored in format {entry['version']}, by a newer Planfold. Upgrade to use it."
            )
        self._count += 1
        self.owners |= dict.fromkeys([*entry.get("begun", ()), *entry.get("done", ())], entry["owner"])
        self.done.difference_update(entry.get("begun", ()), entry.get("released", ()))
        self.done.update(entry.get("done", ()))
        for key in entry.get("released", ()):
            self.owners.pop(key, None)
