import asyncio
import json
import shutil
import sqlite3
import threading
from contextlib import closing

import pytest

from planfold.cli.main import main
from planfold.compare import compare
from planfold.configs import Settings, UsageError
from planfold.models import ScriptedModel
from tests.compare.logs import CLOSE, RIGHT, USUAL, planner, shop, turn, write_log
from tests.helpers import PATIENCE, require


def test_a_comparison_goes_on_and_n_limits_its_summary(tmp_path):
    log = write_log(tmp_path, *[USUAL] * 3)
    for n, calls in [(2, 4), (3, 2), (1, 0)]:
        model = ScriptedModel(planner(RIGHT))
        assert compare(log, shop()[0], model, n=n, results=tmp_path / "kept").summary["turns"] == n
        assert len(model.prompts) == calls


@pytest.mark.parametrize("change", ["log", "tools", "model", "settings", "live_reads", "version"])
def test_old_results_are_not_reused(tmp_path, change):
    given = {"log": write_log(tmp_path, USUAL), "tools": shop()[0], "model": ScriptedModel(planner(RIGHT))}
    compare(**given, results=tmp_path / "kept")
    other = {"model": ScriptedModel(lambda prompt: "No."), "settings": Settings(max_replans=1), "live_reads": True}
    if change == "log":
        write_log(tmp_path, turn([CLOSE]))
    elif change == "tools":
        given["tools"][2].metadata = {"effect": "read"}
    elif change == "version":
        with closing(sqlite3.connect(tmp_path / "kept")) as database:
            database.execute("PRAGMA user_version = 2")
    else:
        given[change] = other[change]
    with pytest.raises(UsageError, match=r"another log|version 2"):
        compare(**given, results=tmp_path / "kept")


def test_max_cost_holds_over_turns_and_runs(tmp_path, openai):
    openai.replies = planner(RIGHT)
    log = write_log(tmp_path, *[USUAL] * 9)

    def run(max_cost, **options):
        settings = Settings(max_cost=max_cost)
        return compare(log, shop()[0], "openai:gpt-4o", settings=settings, jobs=1, results=tmp_path, **options).summary

    one = run(None, n=1)["spent"]
    stopped = run(6.5 * one)
    assert stopped["turns"] == 7 and "max_cost" in stopped["stopped"]
    assert run(6.5 * one)["turns"] == 7
    assert run(10 * one)["spent"] == pytest.approx(9 * one)


def test_an_outage_stops_it_and_its_turns_are_tried_again(tmp_path):
    replies = [ValueError("Down.")]
    model = ScriptedModel(lambda prompt: replies[0])
    log = write_log(tmp_path, *[turn()] * 22)
    assert compare(log, [], model, jobs=1, results=tmp_path).summary["verdicts"]["failed"] == 20
    replies[0] = "Hello."
    assert compare(log, [], model, results=tmp_path).is_same


def test_turns_run_at_once(tmp_path):
    both = threading.Barrier(2)

    class Waiting(ScriptedModel):
        async def _astream(self, *args, **named):
            await asyncio.to_thread(both.wait, PATIENCE)
            async for chunk in super()._astream(*args, **named):
                yield chunk

    assert compare(write_log(tmp_path, turn() * 2), [], Waiting(lambda prompt: "Hello."), jobs=2).is_same


@pytest.fixture
def command(tmp_path, monkeypatch, openai):
    monkeypatch.chdir(tmp_path)
    described = [{"name": "close", "description": "Close.", "parameters": {"properties": {"id": {"type": "integer"}}}}]
    (tmp_path / "tools.json").write_text(json.dumps(described))
    openai.replies = planner("close(1)")
    return lambda *options: main(["compare", "log.jsonl", "-t", "tools.json", "-m", "openai:gpt-4o", *options])


def test_exit_codes_and_json(tmp_path, command, capsys):
    assert command() == 2
    log = write_log(tmp_path, turn([CLOSE]), turn())
    before = log.read_bytes()
    assert command("-n", "1") == 0
    assert "The writes are the same in 1 of 1 turn" in capsys.readouterr().out
    assert command("--json", "--max-cost", "5") == 1
    assert [one["verdict"] for one in json.loads(capsys.readouterr().out)["turns"]] == ["differs", "same"]
    assert command("--report", "log.jsonl") == command("--results", "log.jsonl") == 2
    assert command("--results", "tools.json") == command("--max-cost", "much") == 2
    assert log.read_bytes() == before


def test_the_page_keeps_text_as_text_and_hides_secrets(tmp_path, command, monkeypatch):
    from playwright.sync_api import sync_playwright

    monkeypatch.setenv("SHOP_API_KEY", known := "q8Zr2LmX0vTt51Kd")
    markup = '</div><img src="x"><script>document.title = "ran"</script>'
    write_log(tmp_path, turn([CLOSE]), turn(request=f"Refund order 1. {markup}", answer=f"{known} password=Hx72kq9Pz"))
    assert command("--results", "kept") == 1
    for file in ("compare.html", "kept"):
        assert not [secret for secret in (known, "Hx72kq9Pz") if secret.encode() in (tmp_path / file).read_bytes()]
    chromium = require(shutil.which("chromium"), "chromium")
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, args=["--disable-background-networking"])
        page = browser.new_page()
        page.goto((tmp_path / "compare.html").as_uri())
        assert page.locator(".turn b").all_inner_texts() == ["differs", "same"]
        assert markup in page.locator(".turn").first.inner_text()
        assert page.locator("img, script").count() == 0
