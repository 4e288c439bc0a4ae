"""mcp-server-git and mcp-server-time, as published."""

import re
import subprocess
import sys

import pytest

from planfold.graphs import create_agent
from planfold.models import ScriptedModel
from planfold.tools.core.errors import ToolError
from tests.helpers import ROOT, request
from tests.sources.helpers import load_servers


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    servers = {name: {"command": sys.executable, "args": ["-m", f"mcp_server_{name}"]} for name in ("git", "time")}
    return load_servers(tmp_path_factory.mktemp("servers"), servers)


def test_time(tools):
    arguments = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    assert "T21:00:00+09:00" in tools["convert_time"].invoke(arguments)["target"]["datetime"]
    with pytest.raises(ToolError, match="Atlantis"):
        tools["get_current_time"].invoke({"timezone": "Atlantis"})


def test_git(tools, tmp_path):
    for command in "init -q", "config user.name Test", "config user.email test@example.com", "config commit.gpgsign no":
        subprocess.run(["git", *command.split()], cwd=tmp_path, check=True)
    (tmp_path / "notes.txt").write_text("Milk")
    repository = {"repo_path": str(tmp_path)}
    assert "notes.txt" in tools["git_status"].invoke(repository)
    tools["git_add"].invoke(repository | {"files": ["notes.txt"]})
    tools["git_commit"].invoke(repository | {"message": "Add the notes"})
    assert "Add the notes" in str(tools["git_log"].invoke(repository))
    assert [tools[name].metadata["effect"] for name in ("git_log", "git_commit")] == ["read", "write"]


def test_the_readmes_plan_finds_the_commit_in_one_model_call(tools, tmp_path):
    def git(*words):
        options = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=no"]
        return subprocess.check_output(["git", *options, *words], cwd=tmp_path, text=True)

    git("init", "-q")
    for text in ("Milk", "TODO: eggs", "Eggs"):
        (tmp_path / "notes.txt").write_text(text)
        git("add", ".")
        git("commit", "-qm", "Change the notes")
    plan = re.search(r"(?s)```plan\n.*?```", (ROOT / "README.md").read_text(encoding="utf-8"))[0]
    model = ScriptedModel([plan.replace('"."', repr(str(tmp_path)))])
    run = create_agent(model, list(tools.values())).invoke(request())["run"]
    assert run["answer"] == f"These add a TODO: {[git('rev-parse', 'HEAD~1')[:7]]}"
    first, *shown = run["tasks"]
    assert (first["tool"], len(shown), run["usage"]["model_calls"]) == ("git_log", 3, 1)
    assert max(task["started"] for task in shown) < min(task["ended"] for task in shown)
