"""Holds every connection on one background loop, with a tool that reaches it from any thread or loop.

A connection belongs to the loop that opened it, while each `invoke` or `asyncio.run` brings a loop of its own.
OpenAPI tools keep their connection pools here too.
"""

import asyncio
import atexit
import contextvars
import logging
import threading
from collections.abc import Callable, Coroutine
from contextlib import suppress
from typing import Any, Literal, TypeVar

from langchain_core.messages import ToolMessage
from langchain_core.tools import BaseTool
from pydantic import Field

from ...core.background import CONNECTIONS, submit
from ...core.errors import ToolError

T = TypeVar("T")
Result = tuple[Any, Any]
"""A call's value, and an artifact with any binary content."""

_CLOSING_SECONDS = 5
_held: set[asyncio.Task[None]] = set()


class RemoteTool(BaseTool):
    call: Callable[[dict[str, Any]], Coroutine[Any, Any, Result]] = Field(repr=False, exclude=True)
    response_format: Literal["content", "content_and_artifact"] = "content_and_artifact"

    def _run(self, /, **arguments: Any) -> Result:
        return wait_for(self.call(arguments))

    async def _arun(self, /, **arguments: Any) -> Result:
        return await asyncio.wrap_future(submit(self.call(arguments), CONNECTIONS))

    # A model's tool call gets an error message in reply, as other agents expect. A direct call raises.
    def run(self, *args: Any, **options: Any) -> Any:
        try:
            return super().run(*args, **options)
        except ToolError as error:
            return self._reply_or_raise(error, options.get("tool_call_id"))

    async def arun(self, *args: Any, **options: Any) -> Any:
        try:
            return await super().arun(*args, **options)
        except ToolError as error:
            return self._reply_or_raise(error, options.get("tool_call_id"))

    def _reply_or_raise(self, error: ToolError, call_id: str | None) -> ToolMessage:
        if call_id is None:
            raise error
        return ToolMessage(str(error), tool_call_id=call_id, name=self.name, status="error")


def wait_for(work: Coroutine[Any, Any, T]) -> T:
    """Run `work` on the background loop, and block until it ends."""
    future = submit(work, CONNECTIONS)
    try:
        return future.result()
    finally:
        future.cancel()  # After Ctrl-C.


def hold(work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
    """From the background loop, start `work`, which keeps something open until `release` or the process's end."""
    task = asyncio.create_task(work, context=contextvars.Context())
    _held.add(task)
    task.add_done_callback(_held.discard)
    return task


def release(task: asyncio.Task[None]) -> None:
    """From any thread, end a held task. Only once: a second cancellation would cut its clean-up short."""
    task.get_loop().call_soon_threadsafe(lambda: task.cancelling() or task.cancel())


def mute_client_logs() -> None:
    """The client libraries log whole URLs, headers and stray server output, so drop what they log for our calls."""
    for name in list(logging.root.manager.loggerDict):
        if name == "client" or name.partition(".")[0] in ("mcp", "httpx2", "httpcore2"):
            logging.getLogger(name).addFilter(_from_another_thread)


def _from_another_thread(record: logging.LogRecord) -> bool:
    return threading.current_thread().name != CONNECTIONS


async def _release_all() -> None:
    tasks = [task for task in _held if task.get_loop() is asyncio.get_running_loop()]
    for task in tasks:
        release(task)
    await asyncio.gather(*tasks, return_exceptions=True)


@atexit.register
def _close() -> None:
    if _held:
        with suppress(TimeoutError, KeyboardInterrupt):
            submit(_release_all(), CONNECTIONS).result(_CLOSING_SECONDS)
