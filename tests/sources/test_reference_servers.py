"""mcp-server-git and mcp-server-time, as published."""

import subprocess
import sys

import pytest

from planfold.tools.errors import ToolError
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
