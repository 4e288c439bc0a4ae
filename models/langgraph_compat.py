"""Every private name of LangGraph or LangChain that Planfold uses. Where one is gone, a run fails and says so."""

import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from dataclasses import replace
from importlib.metadata import version
from itertools import count
from typing import TYPE_CHECKING, Any

from langchain_core.runnables import RunnableConfig
from langchain_core.tools import BaseTool, StructuredTool, Tool

from ..configs import PlanfoldError

if TYPE_CHECKING:
    from langchain_core.language_models import BaseChatModel
    from langgraph.checkpoint.base import BaseCheckpointSaver
    from langgraph.types import Command

CHECKPOINTER_KEY, CALL_KEY = "__pregel_checkpointer", "__pregel_call"
SCRATCHPAD_KEY = "__pregel_scratchpad"
_TRIGGER = "branch:to:"
_SENDS = "__pregel_tasks"


def checkpointer_of(config: RunnableConfig) -> "BaseCheckpointSaver | None":
    given = config.get("configurable", {})
    if CHECKPOINTER_KEY not in given:  # A graph without one has the key too, with None.
        raise _unsupported("recover from a crash")
    return given[CHECKPOINTER_KEY] or None


def stores_only_at_exit(config: RunnableConfig) -> bool:
    return config.get("configurable", {}).get("__pregel_durability") == "exit"


def open_checkpoints(config: RunnableConfig) -> Mapping[str, str]:
    """The id of the current checkpoint, by namespace, for this graph and each graph around it."""
    return config.get("configurable", {})["checkpoint_map"]


@contextmanager
def when_graph_stops(config: RunnableConfig) -> Iterator[Callable[[Callable[..., Any]], None]]:
    """Gives a way to register a callback for Ctrl-C in a sync run.

    LangGraph waits for running nodes, and a plan would go on making calls. It cancels only tasks that have not
    started, so it is given one that never does.
    """
    try:
        tasks = config.get("configurable", {})[CALL_KEY].keywords["submit"]().__self__.tasks
    except (KeyError, AttributeError, TypeError):
        raise _unsupported("stop on Ctrl-C") from None
    unstarted: Future[None] = Future()
    tasks[unstarted] = (True, False)  # Cancel on exit, and do not raise.
    try:
        yield unstarted.add_done_callback
    finally:
        tasks.pop(unstarted, None)
        unstarted.cancel()
        unstarted.set_running_or_notify_cancel()


def scope_of_a_call(
    config: RunnableConfig, call_id: str, answers: list[Any], inner_answers: dict[str, Any]
) -> tuple[RunnableConfig, Callable[[], bool]]:
    """The config for one tool call, as if it were a graph task of its own, and a test of whether it called interrupt().

    LangGraph matches answers to questions by their order within a task, and a plan's calls all share one. `answers`
    are for the tool's own questions. `inner_answers`, by interrupt id, are for graphs that it calls, which find
    their checkpoints again because the namespace is that of the call.
    """
    given, asked = config.get("configurable", {}), count().__next__
    try:
        scratchpad = replace(
            given[SCRATCHPAD_KEY],
            interrupt_counter=asked,
            subgraph_counter=count().__next__,
            resume=list(answers),
            get_null_resume=lambda consume=False: None,
        )
        send = given["__pregel_send"]
    except (KeyError, TypeError):
        raise _unsupported("keep tools' questions apart") from None
    own = {
        SCRATCHPAD_KEY: scratchpad,
        "__pregel_send": lambda writes: send([write for write in writes if write[0] != "__resume__"]),
        "__pregel_resuming": bool(answers or inner_answers),
        "__pregel_resume_map": inner_answers,
        "checkpoint_ns": f"{given['checkpoint_ns'].rpartition(':')[0]}:{call_id}",
    }
    return {**config, "configurable": given | own}, lambda: asked() > len(answers)


def streams_messages(config: RunnableConfig) -> bool:
    """Whether a front end takes pieces of messages. The deprecated event stream takes only whole ones from nodes."""
    from langgraph.pregel._messages import StreamMessagesHandler, StreamMessagesHandlerV2

    callbacks: Any = config.get("callbacks") or ()
    handlers = [one for one in getattr(callbacks, "handlers", callbacks) if isinstance(one, StreamMessagesHandler)]
    return any(not isinstance(handler, StreamMessagesHandlerV2) for handler in handlers)


def writes_of(command: "Command[Any]") -> Sequence[tuple[str, Any]]:
    return command._update_as_tuples()


def provider_and_name(chat: "BaseChatModel") -> tuple[str, str | None]:
    described = chat._get_ls_params()
    return described.get("ls_provider", ""), described.get("ls_model_name")


def infer_provider(model: str) -> tuple[str, str]:
    """The model's name and provider, as `init_chat_model` reads them. Raises ValueError if it cannot tell."""
    from langchain.chat_models.base import _parse_model

    return _parse_model(model, None)


def is_configurable_model(chat: object) -> bool:
    """Whether `init_chat_model` made it to choose a model by each call's config."""
    return type(chat).__name__ == "_ConfigurableModel"


def configured_model(chat: Any, config: RunnableConfig) -> Any:
    """The last few are kept, since LangChain would build a new client, with new connections, for every call."""
    kept, given = vars(chat).setdefault("_planfold_models", []), chat._model_params(config)
    if (model := next((model for params, model in kept if params == given), None)) is None:
        kept[:] = [(given, model := chat._model(config)), *kept[:7]]
    return model


def function_of(tool: BaseTool) -> Callable[..., Any]:
    """The function that does the tool's work."""
    return getattr(tool, "coroutine", None) or getattr(tool, "func", None) or tool._run


def stays_inside_the_agent(tool: BaseTool) -> bool:
    """LangChain's to-do list and its tool search."""
    return _name_in_langchain(tool) in ("todo._write_todos", "tool_search.search")


def gives_langchains_own_words(tool: BaseTool) -> bool:
    """The search's dispatcher only reports faults. A sound call is rewritten into one of the tool that it names."""
    return stays_inside_the_agent(tool) or _name_in_langchain(tool) == "tool_search.call_tool"


def _name_in_langchain(tool: BaseTool) -> str:
    function = getattr(tool, "func", None)
    package, _, module = str(getattr(function, "__module__", "")).rpartition(".")
    return f"{module}.{getattr(function, '__name__', '')}" if package == "langchain.agents.middleware" else ""


def is_blocking(tool: BaseTool) -> bool:
    """Whether the tool has no async code of its own."""
    kind = type(tool)
    if kind._arun in (StructuredTool._arun, Tool._arun):
        return getattr(tool, "coroutine", None) is None
    return kind._arun is BaseTool._arun and kind.ainvoke is BaseTool.ainvoke


def with_work_wrapped(tool: BaseTool, wrap: Callable[[Callable[..., Any]], Callable[..., Any]]) -> BaseTool:
    """A copy that does LangChain's bookkeeping. The work is still the original's, along with any state it keeps."""
    method, field = ("_run", "func") if is_blocking(tool) else ("_arun", "coroutine")
    work = getattr(tool, method)
    # Where LangChain would only forward to a function, skip it: that is quicker, and keeps an argument named `config`.
    function = getattr(type(tool), method) is getattr(StructuredTool, method) and getattr(tool, field)
    if function and not {"callbacks", "run_manager"} & inspect.signature(function).parameters.keys():
        work = function
    copy = tool.model_copy()
    vars(copy)[method] = wrap(work)
    return copy


def read_channels(config: RunnableConfig, names: list[str]) -> dict[str, Any]:
    """Those that have a value, as they stood when the running node began."""
    try:
        read = config.get("configurable", {})["__pregel_read"]
    except KeyError:
        raise _unsupported("read the graph's state") from None
    return read(names)


def due_nodes(checkpoint: Any) -> set[str]:
    """The nodes that a stored checkpoint is about to run."""
    values = checkpoint["channel_values"]
    triggered = {name.removeprefix(_TRIGGER) for name in values if name.startswith(_TRIGGER)}
    return triggered | {send.node for send in values.get(_SENDS) or ()}


def redirect(checkpoint: Any, nodes: set[str], target: str) -> None:
    """Makes a checkpoint that has just been loaded run `target` in place of these nodes."""
    values, versions = checkpoint["channel_values"], checkpoint["channel_versions"]
    latest = max(versions.values())
    for node in nodes:
        values.pop(_TRIGGER + node, None)
        versions.pop(_TRIGGER + node, None)  # By its version, a checkpointer would find the value again later.
    if _SENDS in values:
        values[_SENDS] = [send for send in values[_SENDS] if send.node not in nodes]
    values[_TRIGGER + target] = None
    versions[_TRIGGER + target] = latest
    checkpoint["versions_seen"].get(target, {}).pop(_TRIGGER + target, None)
    checkpoint["updated_channels"] = None


def content_of(value: Any) -> Any:
    """The content of the message that LangChain makes of a tool's result."""
    from langchain_core.tools.base import _format_output
    from langgraph.prebuilt.tool_node import msg_content_output

    message: Any = _format_output(value, None, "call", "tool", "success")
    return msg_content_output(message.content)


def _unsupported(ability: str) -> PlanfoldError:
    return PlanfoldError(
        f"With LangGraph {version('langgraph')}, Planfold could not {ability}, so nothing was run. "
        "Install Planfold again, to get a version of LangGraph that it supports."
    )


def is_heard(stream_writer: Any) -> bool:
    """Where no one streams custom events, LangGraph's writer is a function that does nothing."""
    code = getattr(stream_writer, "__code__", None)
    return code is None or bool(code.co_names or code.co_freevars)


def is_resumed(place: Mapping[str, Any]) -> bool:
    """Whether the task with this `configurable` has been given an answer to an interrupt."""
    scratchpad = place.get(SCRATCHPAD_KEY)
    return bool(scratchpad and (scratchpad.resume or scratchpad.get_null_resume(False) is not None))
