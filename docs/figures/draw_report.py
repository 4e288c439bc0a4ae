"""Draws report.png from a scripted model and tools that sleep, and job.png from examples/refunds.

Usage: python docs/figures/draw_report.py
"""

import random
import shutil
import tempfile
import time
from contextlib import chdir
from pathlib import Path
from typing import Any

from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command
from playwright.sync_api import sync_playwright

from planfold.cli.report import write_report
from planfold.configs import Settings
from planfold.graphs import create_agent, job, load_plan
from planfold.models import ScriptedModel
from planfold.tools import load_tools

FIGURES = Path(__file__).resolve().parent
EXAMPLE = FIGURES.parents[1] / "examples" / "refunds"
REQUEST = "Which of this week's orders are late, and where are their parcels?"
PLAN = """orders = list_orders(days=7)
late = {}
for number in orders:
    order = get_order(number)
    if order["late"]:
        late[number] = get_tracking(order["parcel"])
join(late)
"""
ANSWER = "8 of the 40 orders are late. All their parcels are at the Leeds depot."


def list_orders(days: int) -> list[int]:
    """The numbers of recent orders."""
    time.sleep(0.3)
    return list(range(1001, 1041))


def get_order(number: int) -> dict:
    """One order."""
    time.sleep(random.Random(number).uniform(0.25, 0.7))
    return {"late": number % 5 == 0, "parcel": f"P{number}"}


def get_tracking(parcel: str) -> str:
    """Where a parcel is."""
    time.sleep(random.Random(parcel).uniform(0.3, 0.5))
    return "Leeds depot"


def late_orders() -> dict[str, Any]:
    tools = [list_orders, get_order, get_tracking]
    for tool in tools:
        tool.metadata = {"effect": "read"}
    agent = create_agent(ScriptedModel([[0.6, PLAN], [0.45, ANSWER]]), tools)
    return agent.invoke({"messages": [("user", REQUEST)]})["run"]


def refunds() -> dict[str, Any]:
    """The example job, with one row rejected."""
    tools = load_tools([str(EXAMPLE / "shop.py"), str(EXAMPLE / "tickets.csv")])
    agent = create_agent(ScriptedModel([]), tools, settings=Settings(approve_writes=True), checkpointer=InMemorySaver())
    config = {"configurable": {"thread_id": "1"}}
    paused = agent.invoke(load_plan(EXAMPLE / "refunds.plan") | job("refunds"), config)["run"]
    decisions = {row["key"]: row["key"] != 1003 for row in paused["rows"]}
    return agent.invoke(Command(resume={"rows": decisions}), config)["run"]


def draw(run: dict[str, Any], name: str, above: str) -> None:
    """The report's top, as far as the heading `above`."""
    write_report(run, report := Path("run.html").absolute())
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 1000, "height": 1200})
        page.goto(report.as_uri())
        height = page.get_by_role("heading", name=above).evaluate("heading => heading.offsetTop") - 4
        page.screenshot(path=FIGURES / name, clip={"x": 0, "y": 0, "width": 1000, "height": height})


def main() -> None:
    with tempfile.TemporaryDirectory() as folder, chdir(folder):
        draw(late_orders(), "report.png", above="Tools offered")
        draw(refunds(), "job.png", above="Timeline")


if __name__ == "__main__":
    main()
