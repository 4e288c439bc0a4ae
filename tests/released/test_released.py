"""What each release stored still opens. store.py wrote the folders here, each with its own release."""

import json
import shutil
from pathlib import Path

import pytest
from langgraph.types import Command

from planfold.cli.main import main
from planfold.configs import Settings
from planfold.graphs import load_plan, save_plan
from planfold.models import ScriptedModel
from planfold.retrieval import ToolIndex
from tests.released.store import on_thread, with_plan_cache
from tests.retrieval.helpers import Counting, names, office

HERE = Path(__file__).parent


@pytest.fixture(autouse=True, params=sorted(HERE.glob("v[0-9]*")), ids=lambda folder: folder.name)
def stored(request, tmp_path, monkeypatch):
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    shutil.copy(HERE / "shop.py", tmp_path)
    (tmp_path / "calls.log").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PLANFOLD_DATA_DIR", str(tmp_path))


def calls():
    return Path("calls.log").read_text().splitlines()


def test_a_paused_thread_makes_only_the_calls_that_waited():
    decisions = [{"type": "approve"}, {"type": "edit", "edited_action": {"name": "pay", "args": {"amount": 5}}}]
    run = on_thread("paused", Command(resume={"decisions": decisions}), "Bought.")["run"]
    assert sorted(calls()) == ["pay 3", "pay 5"]
    assert (run["status"], len(run["tasks"]), run["calls"][0]["role"]) == ("ok", 5, "planner")
    assert '["reserved mug", ["paid 3", "paid 5"]]' in run["answer"]


def test_a_finished_thread_takes_a_follow_up_on_its_results():
    out = on_thread("finished", {"messages": [("user", "And four?")]}, 'answer(mug["euros"] * 4)')
    assert (out["run"]["answer"], calls()) == ("12", [])
    assert "What does the mug cost?" in out["prompts"][0]


def test_a_killed_run_goes_on_with_no_write_repeated():
    run = on_thread("killed", None)["run"]
    assert (json.loads(run["answer"]), calls()) == (["reserved urn", "bicycle"], ["courier urn"])
    assert run["usage"]["model_calls"] == 1


def test_an_index_keeps_its_vectors_and_example_requests():
    index = ToolIndex(office(), model := ScriptedModel([]), embeddings := Counting(), path=".")
    assert names(index.search("send an email", 1)) == ["send_email"]
    assert ([text for text in embeddings.seen if ":" in text], model.prompts) == ([], [])


def test_a_saved_plan_runs():
    assert on_thread("new", load_plan("job.plan", value="teapot"))["run"]["answer"] == "6"


def test_a_run_record_can_be_saved_as_a_plan():
    assert save_plan(json.loads(Path("record.json").read_text()), "again.plan") == {"value": "mug"}
    assert on_thread("new", load_plan("again.plan"))["run"]["answer"] == "3"


def test_a_settings_file_is_read():
    assert (Settings.load().tools, Settings.load().max_replans) == (["shop.py"], 1)


def test_a_cached_plan_serves():
    assert with_plan_cache("Price of Teapot?")["answer"] == "6"


def test_a_run_history_is_listed_reported_and_resumed(openai, capsys):
    assert main(["runs"]) == 0
    listed = capsys.readouterr().out
    assert "What does the mug cost?" in listed and "Buy the teapot" in listed
    assert main(["resume", "--approve", "--report", "run.html"]) == 0
    assert (capsys.readouterr().out, calls()) == ("paid 6\n", ["pay 6"])
    assert "teapot" in Path("run.html").read_text(encoding="utf-8")
