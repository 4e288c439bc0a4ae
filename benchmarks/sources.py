"""What an MCP call costs beside a bare client's, and how long OpenAPI documents take to load.

python -m benchmarks.sources [--calls N] [OPENAPI_FILE ...]
"""

import argparse
import asyncio
import json
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Awaitable, Callable
from pathlib import Path
from typing import Any

from langchain_core.tools import BaseTool
from mcp import Client, StdioServerParameters

from planfold.tools import load_tools
from planfold.tools.core.calling import CallContext, call_tool
from planfold.tools.core.catalogue import Catalogue

WARM_UP = 20
# In a new process, so that imports count.
LOAD = """
import json, sys, time
started = time.perf_counter()
from planfold.tools import load_tools
from planfold.tools.core.catalogue import Catalogue
from planfold.tools.core.signature import signature
imported = time.perf_counter()
tools = load_tools(sys.argv[1])
loaded = time.perf_counter()
for spec in Catalogue(tools):
    signature(spec)
print(json.dumps([len(tools), imported - started, loaded - imported, time.perf_counter() - loaded]))
"""


async def call_costs(module: str, name: str, arguments: dict[str, Any], folder: Path, calls: int) -> dict[str, float]:
    """Median milliseconds a call. The clients take turns, so that a busy machine slows them alike."""
    from fastmcp.client.transports import StdioTransport
    from langchain.mcp import MCPAdapter

    command = ["-m", module]
    config = folder / "servers.json"
    config.write_text(json.dumps({"mcpServers": {module: {"command": sys.executable, "args": command}}}))
    spec = Catalogue(load_tools(config)).by_name[name]
    context = CallContext(config={}, state={}, runtime=None, tools=[])
    server = StdioServerParameters(command=sys.executable, args=command)
    async with (
        Client(server) as bare,
        Client(server, mode="legacy", validate_tool_results=False) as unchecked,
        MCPAdapter(StdioTransport(sys.executable, command, keep_alive=False)) as adapter,
    ):
        peer: BaseTool = next(tool for tool in await adapter.list_tools() if tool.name == name)
        clients: dict[str, Callable[[], Awaitable[Any]]] = {
            "Bare client, defaults": lambda: bare.call_tool(name, arguments),
            "Bare client, Planfold's options": lambda: unchecked.call_tool(name, arguments),
            "Planfold, `tool.ainvoke`": lambda: spec.tool.ainvoke(arguments),
            "Planfold, as a plan's step": lambda: call_tool(spec, arguments, context, "call"),
            "LangChain's `MCPAdapter`": lambda: peer.ainvoke(arguments),
        }
        seconds: dict[str, list[float]] = {label: [] for label in clients}
        for _ in range(max(1, calls // 10)):
            for label, call in clients.items():
                for _ in range(10):
                    started = time.perf_counter()
                    await call()
                    seconds[label].append(time.perf_counter() - started)
    return {label: 1000 * statistics.median(times[min(WARM_UP, calls // 2) :]) for label, times in seconds.items()}


def report_calls(calls: int) -> None:
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run(["git", "init", "-q", folder], check=True)
        cases = [
            ("mcp_server_time", "get_current_time", {"timezone": "UTC"}),
            ("mcp_server_git", "git_status", {"repo_path": folder}),
        ]
        print("| Tool | Client | ms a call | Against the bare client |\n|---|---|---|---|")
        for module, name, arguments in cases:
            costs = asyncio.run(call_costs(module, name, arguments, Path(folder), calls))
            for label, cost in costs.items():
                print(f"| `{name}` | {label} | {cost:.2f} | {cost / costs['Bare client, defaults']:.2f}x |")


def report_loads(documents: list[Path], repeats: int) -> None:
    print("\n| Document | Tools | Import, s | `load_tools`, s | All signatures, s |\n|---|---|---|---|---|")
    for path in documents:
        runs = [json.loads(subprocess.check_output([sys.executable, "-c", LOAD, path])) for _ in range(repeats)]
        tools, *seconds = (statistics.median(column) for column in zip(*runs, strict=True))
        print(f"| {path.parent.name}/{path.name} | {tools:.0f} | {' | '.join(f'{part:.2f}' for part in seconds)} |")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("documents", nargs="*", type=Path, help="OpenAPI documents to load")
    parser.add_argument("--calls", type=int, default=500, help="calls by each client; 0 skips them")
    parser.add_argument("--repeats", type=int, default=3, help="loads of each document")
    options = parser.parse_args()
    if options.calls:
        report_calls(options.calls)
    if options.documents:
        report_loads(options.documents, options.repeats)


if __name__ == "__main__":
    main()
