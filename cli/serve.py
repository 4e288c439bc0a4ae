"""`planfold serve`: any sources as two MCP tools, for a client that brings its own model."""

import asyncio
import ipaddress
import os
import secrets
import socket
from argparse import Namespace
from typing import Any

from mcp.server.mcpserver import MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import ToolAnnotations
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from ..configs import PlanfoldError, Settings, UsageError
from ..configs.secrets import Redactor
from ..graphs import create_agent
from ..plan.checker import check_plan
from ..plan.saved import read_saved
from ..plan.syntax import LLM, Tool
from ..prompts import instructions
from ..retrieval import ToolIndex
from ..retrieval.finder import Need
from ..retrieval.selection import select
from ..tools.signature import signature
from .plain import counted, say
from .setup import open_index, read_settings, require_callable

_FIND = "Find tools for a task. Returns their Python signatures, for use in run_plan. Describe the whole task at once."
_RUN = f"""\
Check and run a plan that calls tools from find_tools: a Python program, in which reads run in parallel \
and results keep their types. For example:
user = find_user(name="Ann")
orders = [get_order(id=i) for i in user["order_ids"]]
join(orders)
End with join(values) to get only those values back.
{instructions.PAGING}"""
_SHORTEST_TOKEN = 16


def serve(args: Namespace) -> int:
    token = os.environ.get("PLANFOLD_TOKEN", "")
    if args.http and not _is_loopback(args.host) and len(token) < _SHORTEST_TOKEN:
        raise UsageError(
            f"Serving on {args.host} needs a token. Set PLANFOLD_TOKEN to {_SHORTEST_TOKEN} or more random characters, "
            "which clients send as a bearer token."
        )
    settings = read_settings(args)
    index = open_index(settings)
    require_callable(index)
    server = make_server(index, settings, allow_writes=args.allow_writes)
    if not args.http:
        server.run("stdio")
        return 0

    import uvicorn

    family = socket.AF_INET6 if ":" in args.host else socket.AF_INET
    try:
        listener = socket.create_server((args.host, args.port), family=family)
    except OSError as error:
        raise PlanfoldError(
            f"Cannot listen on {args.host}:{args.port}: {error.strerror}. Try another --port."
        ) from None
    app = server.streamable_http_app(host=args.host)
    say(f"Serving {counted(len(index.catalogue), 'tool')} at http://{args.host}:{listener.getsockname()[1]}/mcp")
    uvicorn.Server(uvicorn.Config(_guarded(app, token) if token else app, log_level="warning")).run([listener])
    return 0


def make_server(index: ToolIndex, settings: Settings, *, allow_writes: bool) -> MCPServer:
    def is_refused(tool: Tool) -> bool:
        return not allow_writes and (tool.effect == "write" or (not tool.effect and settings.undeclared_tools_write))

    tools = index.catalogue.by_plan_name
    allowed = [spec.tool for spec in index.catalogue if not is_refused(spec)]
    offered = index if len(allowed) == len(tools) else ToolIndex(allowed, settings=index.settings)
    # The client's own prompt stands in for approval. The model is named but never loaded: no plan may call llm().
    agent = create_agent("local", index, settings=settings.model_copy(update={"approve_writes": False}))
    server = MCPServer("planfold", log_level="WARNING")

    @server.tool(description=_FIND, annotations=ToolAnnotations(read_only_hint=True), structured_output=False)
    async def find_tools(query: str) -> str:
        if not query.strip():
            raise ToolError("The query is empty. Say what you need tools for.")
        choices = await asyncio.to_thread(select, offered, Need(query), settings, None)
        return "\n".join(signature(index.catalogue.by_name[c.spec.name]) for c in choices) or "No tool is allowed."

    only_reads = not allow_writes and all(spec.effect for spec in index.catalogue)

    @server.tool(description=_RUN, annotations=ToolAnnotations(read_only_hint=only_reads), structured_output=False)
    async def run_plan(plan: str) -> str:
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
                    faults.append(
                        f"line {step.line}: llm() is not available. Return the values and read them yourself."
                    )
                elif is_refused(tool):
                    faults.append(f"line {step.line}: {tool.name} is a write, and this server has no --allow-writes.")
        if faults:
            raise ToolError("Nothing was run.\n" + "\n".join(faults))
        out = await agent.ainvoke({"messages": [], "saved_plan": plan})
        record: dict[str, Any] = out["run"]
        if questions := [str(one.value) for one in out.get("__interrupt__", ())]:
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

    return server


def _is_loopback(host: str) -> bool:
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def _guarded(app: ASGIApp, token: str) -> ASGIApp:
    async def guard(scope: Scope, receive: Receive, send: Send) -> None:
        given = dict(scope.get("headers", ())).get(b"authorization", b"")
        if scope["type"] == "lifespan" or secrets.compare_digest(given, f"Bearer {token}".encode()):
            return await app(scope, receive, send)
        await PlainTextResponse("A bearer token is needed.", 401, {"WWW-Authenticate": "Bearer"})(scope, receive, send)

    return guard
