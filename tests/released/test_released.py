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
from tests.released.store import beside_middleware, on_thread, with_plan_cache
from tests.retrieval.helpers import Counting, names, office

HERE = Path(__file__).parent


@pytest.fixture(autouse=True, params=sorted(HERE.glob("v[0-9]*")), ids=lambda folder: folder.name)
def stored(request, tmp_path, monkeypatch):
    shutil.copytree(request.param, tmp_path, dirs_exist_ok=True)
    shutil.copy(HERE / "shop.py", tmp_path)
    (tmp_path / "calls.log").touch()
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PLANFOLD_DATA_DIR", str(tmp_path))


@pytest.fixture
def only_since_v2():
    if not Path("every-setting.toml").exists():
        pytest.skip("The first release could not store this.")


since_v2 = pytest.mark.usefixtures("only_since_v2")


def approve(count=1):
    return Command(resume={"decisions": [{"type": "approve"}] * count})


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
    assert save_plan(json.loads(Path("record.json").read_text()), "again.plan") == {"item": "mug"}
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


@since_v2
def test_a_finished_call_of_an_undeclared_tool_is_not_made_again():
    run = on_thread("undeclared", approve())["run"]
    assert (run["answer"], calls()) == ('[3, "paid 3"]', ["pay 3"])


@since_v2
def test_a_stored_json_text_can_still_be_indexed():
    assert on_thread("text", {"messages": [("user", "Twice?")]}, 'answer(stock["left"] * 2)')["run"]["answer"] == "6"


@since_v2
@pytest.mark.parametrize(("resume", "thread"), [(on_thread, "native"), (beside_middleware, "middleware native")])
def test_paused_native_calls_are_each_made_once(resume, thread):
    out = resume(thread, approve(), "Bought.")
    assert (out["run"]["answer"], calls().count("pay 3")) == ("Bought.", 1)
    assert sorted(one.tool_call_id for one in out["messages"] if one.type == "tool") == ["first", "second"]


@since_v2
def test_a_thread_that_was_paused_beside_middleware_goes_on():
    out = beside_middleware("middleware paused", approve())
    while "__interrupt__" in out:
        out = beside_middleware("middleware paused", approve())
    assert (out["run"]["answer"], calls()) == ('["reserved mug", ["paid 3", "paid 6"]]', ["pay 3", "pay 6"])


@since_v2
def test_a_thread_that_was_killed_beside_middleware_repeats_no_write():
    run = beside_middleware("middleware killed", None)["run"]
    assert (json.loads(run["answer"]), calls()) == (["reserved urn", "bicycle"], ["courier urn"])


@since_v2
def test_a_thread_that_ended_beside_middleware_keeps_its_variables():
    out = beside_middleware("middleware finished", {"messages": [("user", "Four?")]}, 'answer(mug["euros"] * 4)')
    assert (out["run"]["answer"], calls()) == ("12", [])


@since_v2
def test_a_file_with_every_setting_is_read():
    assert Settings.load("every-setting.toml").tool_timeout == 60
