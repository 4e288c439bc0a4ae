"""The systems under test, each set up as its own docs advise and with its own default prompts."""

import asyncio
from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path
from typing import Any, Literal

from langchain.agents import create_agent
from langchain.agents.middleware import ToolSearchMiddleware
from langchain.agents.middleware.tool_search import SearchHit
from langchain_core.tools import StructuredTool
from langchain_core.utils.function_calling import convert_to_openai_function
from langchain_openai import ChatOpenAI
from pydantic import SecretStr
from pydantic_ai import Agent
from pydantic_ai import Tool as PydanticTool
from pydantic_ai.capabilities import ToolSearch
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai_harness import CodeMode

from benchmarks.peers.cases import Case, Tool, compact
from planfold import graphs
from planfold.configs import Settings
from planfold.prompts.catalogue import overview
from planfold.retrieval import ToolIndex
from planfold.retrieval.finder import Need
from planfold.retrieval.selection import select

Ask = Callable[[str], Awaitable[str]]
MODEL = "perfect"
SEARCH_HITS = 5
BEST_FEW, ALL_OFFERED = 6, Settings().max_tools


class World:
    """The tools' side of a run. A call with the right arguments takes its time and gets its result; others fail."""

    def begin(self, case: Case, wait: bool) -> None:
        self.case, self._wait = case, wait
        self.made: list[int | None] = []

    def function(self, tool: Tool, render: Callable[[Any], Any] = lambda result: result) -> Callable[..., Any]:
        async def run(**args: Any) -> Any:
            calls = self.case.calls
            position = next((n for n, call in enumerate(calls) if (call.tool, call.args) == (tool.name, args)), None)
            self.made.append(position)
            if position is None:
                raise ValueError(f"{tool.name} has no result for {args}")
            await asyncio.sleep(calls[position].delay * self._wait)
            return render(calls[position].result)

        return run

    def made_the_right_calls(self) -> bool:
        return set(self.made) == set(range(len(self.case.calls)))


@dataclass
class Stage:
    """What a system is built from."""

    tools: list[Tool]
    world: World
    url: str
    index_folder: Path

    @cached_property
    def index(self) -> ToolIndex:
        tools = [
            StructuredTool(
                name=tool.name,
                description=tool.description,
                args_schema=tool.parameters,
                coroutine=self.world.function(tool),
                metadata={k: value for k, value in [("effect", tool.effect), ("output_schema", tool.returns)] if value},
            )
            for tool in self.tools
        ]
        return ToolIndex(tools, path=self.index_folder)

    @cached_property
    def _is_listed(self) -> bool:
        return overview(self.index.catalogue, self.index.settings).has_all_names

    def offered(self, request: str, most: int) -> set[str]:
        """The first of the tools that Planfold's retriever offers for a request."""
        choices = (
            select(self.index, Need(request), self.index.settings, None, is_listed=self._is_listed) if most else []
        )
        return {choice.spec.name for choice in choices[:most] if not choice.is_name_only}


@dataclass(frozen=True)
class System:
    peer: str
    set_up: str
    build: Callable[[Stage], Ask]
    searches: bool = False
    """Whether it hides tools, which is of no use with a small catalogue."""


def _chat_model(url: str, **options: Any) -> ChatOpenAI:
    return ChatOpenAI(model=MODEL, base_url=url, api_key=SecretStr("none"), stream_usage=True, **options)


async def _ask_graph(graph: Any, request: str, **config: Any) -> str:
    state = await graph.ainvoke({"messages": [{"role": "user", "content": request}]}, config)
    return state["messages"][-1].text


def _search_results(hits: Sequence[SearchHit], loading: str | None) -> str:
    """Shorter than the middleware's own layout, which indents schemas and repeats descriptions."""
    return compact([hit.tool.name if loading == "bind" else convert_to_openai_function(hit.tool) for hit in hits])


def _tool_calling(
    stage: Stage, loading: Literal["bind", "dispatch"] | None = None, offered: int = 0, **model_options: Any
) -> Ask:
    """With `offered`, that many of our retriever's tools are bound at the start, and it also serves the searches."""
    # Results go back as JSON with no spaces, which is shorter than LangChain's own rendering.
    tools = [
        StructuredTool(
            name=t.name, description=t.description, args_schema=t.parameters, coroutine=stage.world.function(t, compact)
        )
        for t in stage.tools
    ]
    shown: set[str] = set()
    search = ToolSearchMiddleware(
        retriever=stage.index if offered else None,
        searchable_tools=lambda state, runtime: [tool for tool in tools if tool.name not in shown],
        loading=loading,
        format_results=_search_results,
    )
    graph = create_agent(_chat_model(stage.url, **model_options), tools, middleware=[search] if loading else [])

    async def ask(request: str) -> str:
        nonlocal shown
        shown = stage.offered(request, offered)
        return await _ask_graph(graph, request, max_concurrency=Settings().max_concurrency)

    return ask


def _code_mode(stage: Stage, search: bool = False, offered: int = 0) -> Ask:
    tools = []
    for tool in stage.tools:
        made = PydanticTool.from_schema(stage.world.function(tool), tool.name, tool.description, tool.parameters)
        made.function_schema.return_schema = tool.returns or {}
        # Every tool that Planfold might start early may start early here too.
        made.metadata = {"read_only": tool.effect == "read"}
        tools.append(made)
    shown: set[str] = set()

    def our_search(context: Any, queries: Sequence[str], hidden: Sequence[Any]) -> list[str]:
        found = (tool.name for query in queries for tool in stage.index.search(query, SEARCH_HITS + len(shown)))
        return [name for name in found if name not in shown][:SEARCH_HITS]

    finder = ToolSearch(
        our_search if offered else None, SEARCH_HITS, tools=lambda context, tool: tool.name not in shown
    )
    mode = CodeMode(eager=True, speculate="declared", allow_final_output=True)
    model = OpenAIChatModel(MODEL, provider=OpenAIProvider(base_url=stage.url, api_key="none"))
    agent = Agent(model, tools=tools, capabilities=[mode, finder] if search else [mode])

    async def ask(request: str) -> str:
        nonlocal shown
        shown = stage.offered(request, offered)
        return (await agent.run(request)).output

    return ask


def _planfold(stage: Stage, strategy: Any = "llmcompiler", settings: Settings | None = None) -> Ask:
    agent = graphs.create_agent(_chat_model(stage.url), stage.index, strategy=strategy, settings=settings)
    return partial(_ask_graph, agent)


_AGENT_WITH_OURS, _CODE_WITH_OURS = "create_agent, our retriever", "Code mode, our retriever"
_ONE_CALL_A_TURN = {"parallel_tool_calls": False}
SYSTEMS = {
    "planfold": System("Planfold", "default", _planfold),
    "planfold-few": System("Planfold, `max_tools=6`", "six", partial(_planfold, settings=Settings(max_tools=6)), True),
    "agent": System("create_agent", "all tools", _tool_calling),
    "agent-bind": System("create_agent", "search, bind", partial(_tool_calling, loading="bind"), True),
    "agent-dispatch": System("create_agent", "search, dispatch", partial(_tool_calling, loading="dispatch"), True),
    "agent-few": System(_AGENT_WITH_OURS, "best six", partial(_tool_calling, loading="bind", offered=BEST_FEW), True),
    "agent-same": System(
        _AGENT_WITH_OURS, "same tools", partial(_tool_calling, loading="bind", offered=ALL_OFFERED), True
    ),
    "code": System("Code mode", "all tools", _code_mode),
    "code-search": System("Code mode", "search", partial(_code_mode, search=True), True),
    "code-few": System(_CODE_WITH_OURS, "best six", partial(_code_mode, search=True, offered=BEST_FEW), True),
    "code-same": System(_CODE_WITH_OURS, "same tools", partial(_code_mode, search=True, offered=ALL_OFFERED), True),
    "react": System("ReAct", "all tools", partial(_tool_calling, model_kwargs=_ONE_CALL_A_TURN)),
    "rewoo": System("Planfold's ReWOO", "default", partial(_planfold, strategy="rewoo")),
}
DEFAULT_SYSTEMS = [name for name in SYSTEMS if name not in ("agent-dispatch", "react", "rewoo")]
