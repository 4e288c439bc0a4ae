import json
import shutil
from pathlib import Path

import pytest
from playwright.sync_api import expect, sync_playwright

from planfold.cli.report import critical_path
from tests.helpers import require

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
