import json
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from planfold.cli.report import critical_path, write_report
from tests.helpers import ROOT, require

QUIET = ["--disable-background-networking", "--disable-component-update", "--disable-sync", "--disable-quic"]


@pytest.fixture
def opened():
    chromium = require(shutil.which("chromium") or shutil.which("chromium-browser"), "Chromium")
    with sync_playwright() as playwright:
        browser, problems = playwright.chromium.launch(executable_path=chromium, args=QUIET), []

        def open_page(path, scheme="light"):
            page = browser.new_page(color_scheme=scheme)
            page.on("pageerror", lambda error: problems.append(error))
            page.on("request", lambda sent: sent.url.startswith("file:") or problems.append(sent.url))
            page.goto(Path(path).resolve().as_uri())
            return page

        yield open_page
        assert problems == []


@pytest.fixture
def reported(shop, cli, openai):
    """Playwright's loop would be running by the time a test could run the command itself."""
    openai.replies = ["a = shout()\nb = price(a)", "Replan: more", "c = [price(str(n)) for n in range(1000)]", "Done."]
    Path("run.json").write_text(cli("run", "<b>Shout</b>", "--json", "--report", "run.html")[1])


def test_the_page_shows_a_run_and_its_text_stays_text(reported, opened):
    page = opened("run.html")
    expect(page.locator("h1")).to_have_text("<b>Shout</b>")
    expect(page.locator("main")).to_contain_text("Plan 2, a replan")
    expect(page.locator("main")).to_contain_text("the catalogue is small")
    expect(page.locator(".timeline .bar.ok")).to_have_count(1002)
    expect(page.locator(".graph .node")).to_have_count(3)
    page.locator(".graph .node").first.click()
    expect(page.locator("aside")).to_contain_text("<script>window.hacked = 1</script>")
    assert page.evaluate("window.hacked") is None
    colours = [p.evaluate("getComputedStyle(document.body).color") for p in (page, opened("run.html", "dark"))]
    assert colours[0] != colours[1]


LOOPS = """
for n in range(40):
    cost = price("x" * n)
for n in range(3):
    for m in range(2):
        print(price(f"<i>{n}</i>" + "y" * m), share(n * 2 + m - 3))
"""
SHARE = '''
@tool
def share(people: int) -> float:
    """Divide."""
    return 1 / people
share.metadata = {"effect": "read"}
'''


@pytest.fixture
def looped(shop, cli, openai):
    Path("tools.py").write_text(Path("tools.py").read_text() + SHARE)
    openai.replies = [LOOPS, "Done."]
    cli("run", "Loops", "--report", "run.html")


def test_a_loop_shows_its_headers_tools_and_failures(looped, opened):
    page = opened("run.html")
    flat, nested = page.locator(".graph .node").all()
    expect(flat.locator("div")).to_have_text(["for n in range(40)", "price × 40"])
    expect(nested.locator("div")).to_contain_text(["for n in range(3)", "for m in range(2)", "share ×", "1 failed"])
    page.locator(".label", has_text="1 failed").click()
    page.locator("aside .choice").first.click()
    expect(page.locator("aside")).to_contain_text("division by zero")
    page.get_by_text("All calls").click()
    expect(page.locator("aside h2")).to_contain_text("for n in range(3): share")
    nested.dispatch_event("click")
    expect(page.locator("aside")).to_contain_text("<i>0</i>")


@pytest.mark.parametrize("seconds", [0.0039, 0.4, 7.01, 3999])
def test_time_labels_are_whole_and_apart(tmp_path, opened, seconds):
    record = json.loads((ROOT / "tests/released/v1/record.json").read_text())
    record = record.get("run", record) | {"seconds": seconds}
    write_report(record, tmp_path / "run.html")
    page = opened(tmp_path / "run.html")
    expect(page.locator(".graph .node").first).to_contain_text("price")
    for width in (1200, 640, 360):
        page.set_viewport_size({"width": width, "height": 800})
        frame, *labels = (part.bounding_box() for part in page.locator(".timeline, .ticks span:visible").all())
        edges = [edge for box in labels for edge in (box["x"], box["x"] + box["width"])]
        assert len(labels) > 1
        assert frame["x"] <= edges[0] < edges[-1] <= frame["x"] + frame["width"]
        assert edges == sorted(edges)


def test_a_stored_run_and_a_json_file_give_the_same_page(reported, cli):
    assert cli("report", "-o", "stored.html")[0] == cli("report", "run.json", "-o", "file.html")[0] == 0
    assert Path("stored.html").read_text() == Path("file.html").read_text() == Path("run.html").read_text()


@pytest.mark.parametrize(("record", "words"), [([1], "not a run record"), ({"version": 2}, "newer Planfold")])
def test_another_file_is_refused(shop, cli, record, words):
    Path("other.json").write_text(json.dumps(record))
    code, _, err = cli("report", "other.json")
    assert (code, words in err) == (2, True)


def test_the_critical_path_follows_the_slowest_input():
    spans = {"a": (0, 1, []), "b": (0, 2, []), "c": (2, 3, ["a", "b"])}
    tasks = [
        {"id": name, "step": name, "plan": 0, "tries": 1, "started": start, "ended": end, "needs": needs}
        for name, (start, end, needs) in spans.items()
    ]
    assert critical_path(tasks) == ["c", "b"]


def test_the_critical_path_runs_through_a_loop_that_writes():
    calls = [("a", "read", 0, 1), ("loop", "read", 0, 2), ("loop", "write", 2, 3), ("b", "read", 3, 4)]
    tasks = [
        {"id": id, "step": step, "effect": effect, "plan": 0, "tries": 1, "started": start, "ended": end, "needs": []}
        for id, (step, effect, start, end) in enumerate(calls)
    ]
    tasks[-1]["needs"] = ["a"]
    assert critical_path(tasks) == [3, 2, 1]


@pytest.fixture
def job_reported(shop, cli):
    function = "lambda n: shout() if n == 0 else pay(n // (n % 100))"
    Path("job.plan").write_text(f'answer(len(each(range(450), {function}, key=lambda n: "<b>" + str(n))))')
    cli("exec", "job.plan", "--yes", "--report", "run.html")


def test_a_jobs_rows_are_paged_and_filtered_and_their_text_stays_text(job_reported, opened):
    page = opened("run.html")
    lines = page.locator(".rows tbody tr")
    expect(lines).to_have_count(200)
    expect(lines.first).to_contain_text("<script>window.hacked = 1</script>")
    page.get_by_role("button", name="Show more").click()
    expect(lines).to_have_count(400)
    page.get_by_role("button", name="failed 4", exact=True).click()
    expect(lines.locator("td:first-child")).to_have_text(["<b>100", "<b>200", "<b>300", "<b>400"])
    page.get_by_label("Search the rows").fill("300")
    lines.click()
    expect(page.locator("aside")).to_contain_text("Row <b>300: failed")
    assert page.evaluate("window.hacked") is None
