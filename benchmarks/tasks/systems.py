"""The systems under test, each with its own default prompts. One of them holds one conversation."""

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import ToolSearchMiddleware
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from langgraph.checkpoint.memory import InMemorySaver
from openai import AsyncOpenAI
from pydantic import SecretStr

from planfold import graphs
from planfold.configs import Settings
from planfold.configs.paths import cache_dir

from .cases import Call, Tool, World, as_text

Ask = Callable[[str], Awaitable[str]]
MODEL = "player"
PATIENCE = 7 * 24 * 3600
"""Seconds to wait for a reply, which may be typed."""
SEARCH_ABOVE = 10
"""Tools, past which code mode's docs advise tool search."""


@dataclass(frozen=True)
class System:
    label: str
    build: Callable[[World, str], Ask]


def langchain_tools(world: World, render: Callable[[Any], Any] = lambda result: result) -> list[StructuredTool]:
    return [
        StructuredTool(
            name=tool.name,
            description=tool.description,
            args_schema=tool.parameters,
            coroutine=_function(world, tool, render),
            metadata={"effect": tool.effect} if tool.effect else None,
        )
        for tool in world.tools
    ]


def _function(world: World, tool: Tool, render: Callable[[Any], Any] = lambda result: result) -> Callable[..., Any]:
    async def run(**args: Any) -> Any:
        return render(world.call(Call(tool.name, args)))

    return run


def _chat_model(url: str) -> ChatOpenAI:
    patient: Any = {"timeout": PATIENCE, "stream_chunk_timeout": PATIENCE, "max_retries": 0}
    return ChatOpenAI(model=MODEL, base_url=url, api_key=SecretStr("none"), **patient)


def _ask_graph(graph: Any, **config: Any) -> Ask:
    async def ask(request: str) -> str:
        state = await graph.ainvoke({"messages": [("user", request)]}, {"configurable": {"thread_id": "1"}, **config})
        return state["messages"][-1].text

    return ask


def _planfold(world: World, url: str) -> Ask:
    agent = graphs.create_agent(
        _chat_model(url),
        langchain_tools(world),
        system_prompt=world.system_prompt,
        settings=Settings(model_timeout=PATIENCE, index_path=str(cache_dir() / "benchmarks" / "tasks-index")),
        checkpointer=InMemorySaver(),
    )
    return _ask_graph(agent)


def _tool_calling(world: World, url: str, *, searches: bool = False) -> Ask:
    tools = langchain_tools(world, as_text)
    agent = create_agent(
        _chat_model(url),
        tools,
        system_prompt=world.system_prompt,
        middleware=[ToolSearchMiddleware(searchable_tools=tools)] if searches else [],
        checkpointer=InMemorySaver(),
    )
    return _ask_graph(agent, max_concurrency=1)  # The sets expect a reply's calls to be made in the order written.


class _ReplStore:
    """Keeps code mode's variables between turns, as Planfold keeps its own."""

    state: bytes | None = None

    async def load(self, ctx: Any) -> bytes | None:
        return self.state

    async def save(self, ctx: Any, state: bytes | None) -> None:
        self.state = state


def _code_mode(world: World, url: str, *, searches: bool) -> Ask:
    import pydantic_ai
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider
    from pydantic_ai_harness import CodeMode

    tools = []
    for tool in world.tools:
        made = pydantic_ai.Tool.from_schema(_function(world, tool), tool.name, tool.description, tool.parameters)
        made.defer_loading = searches and len(world.tools) > SEARCH_ABOVE
        tools.append(made)
    client = AsyncOpenAI(base_url=url, api_key="none", timeout=PATIENCE, max_retries=0)
    agent = pydantic_ai.Agent(
        OpenAIChatModel(MODEL, provider=OpenAIProvider(openai_client=client)),
        instructions=world.system_prompt,
        tools=tools,
        capabilities=[CodeMode(eager=True, speculate="declared", allow_final_output=True, repl_store=_ReplStore())],
    )
    history: list[Any] = []

    async def ask(request: str) -> str:
        result = await agent.run(request, message_history=history)
        history[:] = result.all_messages()
        return as_text(result.output)

    return ask


SYSTEMS = {
    "planfold": System("Planfold", _planfold),
    "agent": System("`create_agent`", _tool_calling),
    "agent-search": System("`create_agent`, tool search", partial(_tool_calling, searches=True)),
    "code": System("Code mode, tool search", partial(_code_mode, searches=True)),
    "code-all": System("Code mode, all tools", partial(_code_mode, searches=False)),
}
