"""Any sources as two MCP tools, for a client that brings its own model."""

import asyncio
import json
from collections.abc import Callable, Mapping
from contextlib import suppress
from importlib.metadata import version
from typing import Annotated, Any

from mcp.server.mcpserver import Context, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, ToolAnnotations
from pydantic import BaseModel

from ..configs import PlanfoldError, Settings, UsageError
from ..configs.secrets import Redactor
from ..graphs import create_agent
from ..plan.check.checker import check_plan
from ..plan.ledger import FINISHED
from ..plan.saved import read_saved
from ..plan.syntax import LLM, Tool
from ..prompts import instructions
from ..prompts.catalogue import source_notes
from ..retrieval import ToolIndex
from ..retrieval.finder import Need
from ..retrieval.selection import select
from ..tools.core.signature import signature

_FIND = "Find tools for a task. Returns their Python signatures, for use in run_plan. Describe the whole task at once."
_RUN = f"""\
Check and run a plan that calls tools from find_tools: a Python program, in which reads run in parallel \
and results keep their types. For example:
user = find_user(name="Ann")
orders = [get_order(id=i) for i in user["order_ids"]]
join(orders)
End with join(values) to get only those values back.
{instructions.PAGING}"""


class PlanResult(BaseModel):
    result: Any


def make_server(index: ToolIndex, settings: Settings, *, allow_writes: bool) -> MCPServer:
    def is_refused(tool: Tool) -> bool:
        return not allow_writes and tool.effect != "read"

    allowed = [spec.tool for spec in index.catalogue if not is_refused(spec)]
    offered = index if len(allowed) == len(index.catalogue) else ToolIndex(allowed, settings=index.settings)
    # The client's own prompt stands in for approval. The model is named but never loaded: no plan may call llm().
    agent = create_agent("local", index, settings=settings.model_copy(update={"approve_writes": False}))
    server = MCPServer("planfold", version=version("planfold"), log_level="WARNING", subscriptions=False)
    for method in ("prompts/list", "resources/list"):  # The SDK advertises whatever it has a handler for.
        del server._lowlevel_server._request_handlers[method]

    @server.tool(description=_FIND, annotations=ToolAnnotations(read_only_hint=True), structured_output=False)
    async def find_tools(query: str) -> str:
        if not query.strip():
            raise ToolError("The query is empty. Say what you need tools for.")
        choices = await asyncio.to_thread(select, offered, Need(query), settings, None)
        specs = [index.catalogue.by_name[choice.spec.name] for choice in choices if not choice.is_name_only]
        names = [choice.spec.plan_name for choice in choices if choice.is_name_only]
        shown = list(map(signature, specs))
        if names:
            shown.append(f"# Ask for these by name: {', '.join(names)}")
        return "\n".join([*shown, *source_notes(specs)]) or "No tool is allowed."

    @server.tool(description=_RUN, annotations=ToolAnnotations(read_only_hint=not allow_writes))
    async def run_plan(plan: str, context: Context) -> Annotated[CallToolResult, PlanResult]:
        _check(plan, index.catalogue.by_plan_name, settings, is_refused)
        answer = _answer(await _run(agent, plan, context))
        return CallToolResult(content=[TextContent(text=answer)], structured_content={"result": _as_data(answer)})

    return server


def _check(plan: str, tools: Mapping[str, Tool], settings: Settings, is_refused: Callable[[Tool], bool]) -> None:
    try:
        saved = read_saved(plan)
        saved.require_same_tools(tools)
    except (PlanfoldError, UsageError) as error:
        raise ToolError(str(error)) from None
    checker = check_plan(saved.numbered_plan, tools, settings, saved.parameters)
    faults = [str(error) for error in checker.errors]
    for step in checker.steps:
        for tool in (site.tool for site in step.sites.values()):
            if tool is LLM:
                faults.append(f"line {step.line}: llm() is not available. Return the values and read them yourself.")
            elif is_refused(tool):
                faults.append(
                    f"line {step.line}: {tool.name} is no declared read, and this server has no --allow-writes."
                )
    if faults:
        raise ToolError("Nothing was run.\n" + "\n".join(faults))


async def _run(agent: Any, plan: str, context: Context) -> dict[str, Any]:
    """Each call that ends is progress. A plan's loops hide the total."""
    state: dict[str, Any] = {}
    ended: set[str] = set()
    async for mode, event in agent.astream({"messages": [], "saved_plan": plan}, stream_mode=["custom", "values"]):
        if mode == "values":
            state |= event
        elif _is_task(event) and event["status"] in FINISHED and event["id"] not in ended:
            ended.add(event["id"])
            await context.report_progress(len(ended), message=f"{event['tool']}: {event['status']}")
    return state


def _is_task(event: Any) -> bool:
    """Tools can write events of their own to the same stream."""
    return isinstance(event, dict) and event.get("type") == "task" and {"id", "tool", "status"} <= event.keys()


def _answer(state: dict[str, Any]) -> str:
    record = state["run"]
    if questions := [str(one.value) for one in state.get("__interrupt__", ())]:
        done = ", ".join(dict.fromkeys(task["tool"] for task in record["tasks"] if task["tries"])) or "none"
        raise ToolError(
            Redactor()(
                f"The plan stopped at a tool's question, which this server cannot pass on: {'; '.join(questions)}\n"
                f"Tools that had already run: {done}. Run the plan with `planfold exec` to answer it."
            )
        )
    if record["status"] != "ok":
        raise ToolError(record["answer"])
    return record["answer"]


def _as_data(answer: str) -> Any:
    with suppress(ValueError, RecursionError):
        if answer.startswith(("[", "{")):
            return json.loads(answer)
    return answer
