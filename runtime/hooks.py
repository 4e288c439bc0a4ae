"""What an application adds to the agent, as LangChain's `create_agent` takes it, and what follows from that."""

import asyncio
import re
from collections.abc import Awaitable, Callable, Sequence
from concurrent.futures import Future
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from types import CodeType
from typing import Any

from langchain.agents.middleware import (
    AgentMiddleware,
    HumanInTheLoopMiddleware,
    ToolErrorMiddleware,
    ToolRetryMiddleware,
)

from ..tools.threads import in_thread

Middleware = AgentMiddleware[Any, Any, Any]
# LangChain's own that neither limit model calls nor keep anything from a model.
_HARMLESS = re.compile(
    r"langchain[\w.]*\.(dynamic_prompt\..*|(TodoList|ModelRetry|ModelFallback|ContextEditing|Summarization"
    r"|LLMToolSelector|\w*ToolSearch|\w*PromptCaching)Middleware)"
)


@dataclass(frozen=True)
class Hooks:
    middleware: Sequence[Middleware] = ()
    response_format: Any = None
    provider_tools: Sequence[dict[str, Any]] = ()  # Such as a provider's own web search.
    may_jump_to_tools: bool = False
    has_breakpoints: bool = False

    def having(self, hook: str) -> list[Middleware]:
        def overrides(one: Middleware, name: str) -> bool:
            return getattr(type(one), name) is not getattr(AgentMiddleware, name)

        return [one for one in self.middleware if overrides(one, hook) or overrides(one, f"a{hook}")]

    @cached_property
    def tool_wrappers(self) -> list[Middleware]:
        return self.having("wrap_tool_call")

    @cached_property
    def model_wrappers(self) -> list[Middleware]:
        return self.having("wrap_model_call")

    @cached_property
    def likely_readers(self) -> list[str]:
        """The wrappers whose code names a reply's `result`. They may be guards that look only on some turns."""
        return [
            one.name
            for one in self.model_wrappers
            if not _is_harmless(one)
            and any(_names_result(getattr(type(one), hook)) for hook in ("wrap_model_call", "awrap_model_call"))
        ]

    @cached_property
    def model_guard(self) -> str | None:
        """The name of a middleware that a model call outside the hooks, such as `llm()`, might get round."""
        return next((m.name for m in (*self.having("before_model"), *self.model_wrappers) if not _is_harmless(m)), None)

    @cached_property
    def shows_calls_first(self) -> bool:
        """Whether each call is in the messages before it is made, for an `after_model` hook or a breakpoint."""
        return self.has_breakpoints or bool(self.having("after_model"))

    @cached_property
    def awaits_whole_replies(self) -> bool:
        """Whether a reply can be changed or answered once it is whole, so that no call may start early."""
        is_special = self.response_format is not None or self.provider_tools or self.may_jump_to_tools
        return bool(is_special or self.shows_calls_first or self.model_wrappers)

    @cached_property
    def asks_in_planner(self) -> bool:
        """Whether the planner node makes the joiner's call too, so that the same hooks lead to every call."""
        return self.awaits_whole_replies or bool(self.having("before_model"))

    @cached_property
    def precede_the_run(self) -> bool:
        """Whether a run needs a first node of its own, since a hook may end it or come back to it."""
        return self.asks_in_planner or bool(self.having("before_agent") or self.having("after_agent"))

    @cached_property
    def handles_errors(self) -> bool:
        """These classes retry a tool's failure themselves, and promise to raise what they do not handle."""
        return any(isinstance(one, ToolRetryMiddleware | ToolErrorMiddleware) for one in self.middleware)

    def asks_a_person_about(self, tool_name: str) -> bool:
        gates = (one for one in self.middleware if isinstance(one, HumanInTheLoopMiddleware))
        return any(tool_name in gate.interrupt_on for gate in gates)


def _is_harmless(middleware: Middleware) -> bool:
    kind = type(middleware)
    hook = kind.awrap_model_call
    names = f"{kind.__module__}.{kind.__name__}", f"{hook.__module__}.{hook.__qualname__}"
    return any(map(_HARMLESS.fullmatch, names))


def _names_result(hook: Any, depth: int = 2) -> bool:
    """A decorator's hook holds the user's function in its closure."""
    code = getattr(hook, "__code__", hook)
    if not isinstance(code, CodeType) or depth < 0:
        return False
    inner = list(code.co_consts)
    for cell in getattr(hook, "__closure__", None) or ():
        with suppress(ValueError):  # A variable that is not set yet.
            inner.append(cell.cell_contents)
    return "result" in code.co_names or any(_names_result(one, depth - 1) for one in inner)


async def call_wrapper(
    middleware: Middleware, hook: str, request: Any, handler: Callable[[Any], Awaitable[Any]], *, blocking: bool
) -> Any:
    """As in LangChain, a sync run calls the sync hook, and an async run the async one."""
    if not blocking:
        return await getattr(middleware, f"a{hook}")(request, handler)
    loop, begun = asyncio.get_running_loop(), list[Future[Any]]()

    async def handled(request: Any) -> Any:
        return await handler(request)

    def blocking_handler(request: Any) -> Any:
        begun.append(future := asyncio.run_coroutine_threadsafe(handled(request), loop))
        return future.result()

    try:
        return await in_thread(getattr(middleware, hook), request, blocking_handler)
    finally:
        for future in begun:
            future.cancel()
