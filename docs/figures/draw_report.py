"""Draws report.png from a scripted model and tools that sleep. Usage: python docs/figures/draw_report.py"""

import random
import shutil
import tempfile
import time
from pathlib import Path

from playwright.sync_api import sync_playwright

from planfold.cli.report import write_report
from planfold.graphs import create_agent
from planfold.models import ScriptedModel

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


def main() -> None:
    tools = [list_orders, get_order, get_tracking]
    for tool in tools:
        tool.metadata = {"effect": "read"}
    agent = create_agent(ScriptedModel([[0.6, PLAN], [0.45, ANSWER]]), tools)
    run = agent.invoke({"messages": [("user", REQUEST)]})["run"]
    with tempfile.TemporaryDirectory() as folder, sync_playwright() as playwright:
        write_report(run, report := Path(folder, "run.html"))
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"), args=["--disable-background-networking"]
        )
        page = browser.new_page(viewport={"width": 1000, "height": 1200})
        page.goto(report.as_uri())
        height = page.get_by_text("Tools offered").evaluate("heading => heading.offsetTop") - 4
        page.screenshot(
            path=Path(__file__).with_name("report.png"), clip={"x": 0, "y": 0, "width": 1000, "height": height}
        )


if __name__ == "__main__":
    main()
