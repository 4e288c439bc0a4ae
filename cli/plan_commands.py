"""`planfold plan` and `planfold check`, neither of which calls a tool."""

import asyncio
from argparse import Namespace
from typing import Any

from ..graphs.saved import read_plan_file
from ..plan.check.checker import check_plan
from .plain import counted, say, show, show_json
from .setup import open_catalogue, open_index, prepare, read_request, read_settings


def plan(args: Namespace) -> int:
    request, settings = read_request(args.request), read_settings(args)

    from ..graphs.factory import create_planner
    from .view import View, summary

    index = open_index(settings)
    prepare(index, settings)
    planner, record = create_planner(settings.model, index, settings), {}

    async def write() -> None:
        with View(None) as view:
            async for mode, item in planner.astream(
                {"messages": [("user", request)]}, stream_mode=["custom", "values"]
            ):
                event: Any = item
                if mode == "values":
                    record.update(event.get("run", {}))
                elif event["type"] != "plan_text":  # The plan is this command's result.
                    view.handle(event)

    asyncio.run(write())
    if args.json:
        show_json({"answer": record["answer"], "run": record})
    else:
        (show if record["status"] == "ok" else say)(record["answer"])
    say(summary(record))
    return int(record["status"] != "ok")


def check(args: Namespace) -> int:
    saved, settings = read_plan_file(args.file).with_values(dict(args.set)), read_settings(args)
    tools = open_catalogue(settings).by_plan_name
    checker = check_plan(saved.numbered_plan, tools, settings, saved.parameters)
    errors = [{"line": error.line, "message": error.message} for error in checker.errors]
    for name in saved.changed_tools(tools):
        errors.append({"line": 0, "message": f"The schema of {name} has changed since this plan was saved."})
    if not (checker.steps or errors):
        errors.append({"line": 0, "message": "The plan has no steps. Write one a line, as in x = tool(argument=1)."})
    called = {site.tool for step in checker.steps for site in step.sites.values()}
    writes = sorted(tool.name for tool in called if tool.effect != "read")
    if args.json:
        show_json({"ok": not errors, "steps": len(checker.steps), "writes": writes, "errors": errors})
    elif errors:
        for error in errors:
            say(f"{args.file}: {f'line {line}: ' if (line := error['line']) else ''}{error['message']}")
    else:
        show(f"{args.file}: OK, {counted(len(checker.steps), 'step')}. Writes: {', '.join(writes) or 'none'}.")
    return int(bool(errors))
