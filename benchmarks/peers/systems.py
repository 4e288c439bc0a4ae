"""The systems under test, each set up as its own docs advise and with its own default prompts."""

import asyncio
from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import Any

from langchain.agents import create_agent
from langchain.agents.middleware import ToolSearchMiddleware
from langchain_core.tools import StructuredTool
from langchain_openai import ChatOpenAI
from pydantic import SecretStr
from pydantic_ai import Agent
from pydantic_ai import Tool as PydanticTool
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider
from pydantic_ai_harness import CodeMode

from benchmarks.peers.cases import Case, Tool, compact
from benchmarks.peers.suite import SMALL

Ask = Callable[[str], Awaitable[str]]
MODEL = "perfect"
SPECULATION_TOOLS = 500
"""Code mode's speculation walks the whole catalogue as the code streams, and past this size it costs too much."""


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
        needed = {n for n, call in enumerate(self.case.calls) if not call.arithmetic}
        return None not in self.made and needed <= set(self.made)


@dataclass(frozen=True)
class System:
    label: str
    build: Callable[[list[Tool], World, str], Ask]
    plain: str | None = None
    """Set where the plan or code words the answer itself: the system that stands in for it when it cannot."""


def _chat_model(url: str, **options: Any) -> ChatOpenAI:
    return ChatOpenAI(model=MODEL, base_url=url, api_key=SecretStr("none"), stream_usage=True, **options)


def _ask_graph(graph: Any) -> Ask:
    async def ask(request: str) -> str:
        state = await graph.ainvoke({"messages": [{"role": "user", "content": request}]})
        return state["messages"][-1].text

    return ask


def _tool_calling(search: Callable[[int], bool], **model_options: Any) -> Callable[[list[Tool], World, str], Ask]:
    def build(tools: list[Tool], world: World, url: str) -> Ask:
        # Results go back as JSON with no spaces, which is shorter than LangChain's own rendering.
        bound = [
            StructuredTool(
                name=t.name, description=t.description, args_schema=t.parameters, coroutine=world.function(t, compact)
            )
            for t in tools
        ]
        middleware = [ToolSearchMiddleware(searchable_tools=bound)] if search(len(tools)) else []
        return _ask_graph(create_agent(_chat_model(url, **model_options), bound, middleware=middleware))

    return build


def _code_mode(final_output: bool) -> Callable[[list[Tool], World, str], Ask]:
    def build(tools: list[Tool], world: World, url: str) -> Ask:
        bound = []
        for tool in tools:
            made = PydanticTool.from_schema(world.function(tool), tool.name, tool.description, tool.parameters)
            made.function_schema.return_schema = tool.returns or {}
            made.defer_loading = len(tools) > SMALL
            # Every tool that Planfold would start early may start early here too.
            made.metadata = {"read_only": tool.effect != "write"}
            bound.append(made)
        model = OpenAIChatModel(MODEL, provider=OpenAIProvider(base_url=url, api_key="none"))
        speculate = "declared" if len(tools) <= SPECULATION_TOOLS else None
        mode = CodeMode(eager=True, speculate=speculate, allow_final_output=final_output)
        agent = Agent(model, tools=bound, capabilities=[mode])

        async def ask(request: str) -> str:
            return (await agent.run(request)).output

        return ask

    return build


def planfold_tools(tools: list[Tool], world: World) -> list[StructuredTool]:
    return [
        StructuredTool(
            name=tool.name,
            description=tool.description,
            args_schema=tool.parameters,
            coroutine=world.function(tool),
            metadata={key: value for key, value in [("effect", tool.effect), ("output_schema", tool.returns)] if value},
        )
        for tool in tools
    ]


def _planfold(strategy: Any) -> Callable[[list[Tool], World, str], Ask]:
    def build(tools: list[Tool], world: World, url: str) -> Ask:
        from planfold import graphs

        return _ask_graph(graphs.create_agent(_chat_model(url), planfold_tools(tools, world), strategy=strategy))

    return build


SYSTEMS = {
    "react": System("ReAct", _tool_calling(lambda size: size > SMALL, model_kwargs={"parallel_tool_calls": False})),
    "agent": System("create_agent, all tools", _tool_calling(lambda size: False)),
    "agent-search": System("create_agent, tool search", _tool_calling(lambda size: True)),
    "code": System("Code mode", _code_mode(final_output=False)),
    "code-final": System("Code mode, final_result()", _code_mode(final_output=True), plain="code"),
    "rewoo": System("Planfold ReWOO", _planfold("rewoo")),
    "rewoo-answer": System("Planfold ReWOO, answer()", _planfold("rewoo"), plain="rewoo"),
    "planfold": System("Planfold", _planfold("llmcompiler")),
    "planfold-answer": System("Planfold, answer()", _planfold("llmcompiler"), plain="planfold"),
}
