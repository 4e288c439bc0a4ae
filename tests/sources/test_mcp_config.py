import json
import shlex

import pytest

from planfold.configs import UsageError
from planfold.tools.core.errors import ToolWarning
from tests.sources.helpers import about, load, load_servers, plain, save


@pytest.mark.parametrize(
    "text",
    [
        '{"mcpServers": {"one": ENTRY}, "globalShortcut": ""}',
        '\ufeff// Mine\r\n{"servers": {"one": ENTRY, /* the only one */}, "inputs": [],}',
        '{"editor.tabSize": 2, "mcp": {"servers": {"one": ENTRY}}}',
        '{"mcpServers": {"one": ENTRY, "off": {"command": "${UNSET}", "disabled": true}, "two": {"enabled": false}}}',
    ],
)
def test_forms_of_the_file(tmp_path, text):
    tools = load(save(tmp_path / "mcp.json", text.replace("ENTRY", json.dumps(plain(type="stdio")))))
    assert tools["count"].invoke({}) == "1"


def test_variables(tmp_path, monkeypatch):
    monkeypatch.setenv("COLOUR", "blue")
    save(tmp_path / ".env", '# Mine\nexport SIZE="very large"\nPORT=1\n')
    arguments = ["${COLOUR}", "${env:COLOUR}", "${UNSET:-red}", "${workspaceFolder}${/}a", "${input:town}", "${SIZE}"]
    entry = plain(*arguments, "$COLOUR; ls", envFile="${workspaceFolder}/.env", env={"PORT": 80, "DEBUG": True})
    document = {"inputs": [{"id": "town", "default": "Oslo"}], "servers": {"one": entry}}
    seen = about(load(save(tmp_path / ".vscode" / "mcp.json", document)))
    assert seen["args"] == ["blue", "blue", "red", f"{tmp_path}/a", "Oslo", "very large", "$COLOUR; ls"]
    assert (seen["SIZE"], seen["PORT"], seen["DEBUG"], seen["cwd"]) == ("very large", "80", "true", str(tmp_path))
    assert "COLOUR" not in seen  # A server gets only the variables that its entry gives it.


def test_a_whole_command_line_with_a_folder_and_disabled_tools(tmp_path):
    (tmp_path / "work").mkdir()
    line = shlex.join([plain()["command"], *plain("two words")["args"]])
    tools = load_servers(tmp_path, {"one": {"command": line, "cwd": "work", "disabledTools": ["count"]}})
    assert (about(tools)["args"], about(tools)["cwd"]) == (["two words"], str(tmp_path / "work"))
    assert "count" not in tools


@pytest.mark.parametrize(
    ("entry", "words"),
    [
        ("npx thing", "must be an object"),
        ({"args": ["x"]}, "needs a `command`"),
        ({"command": "x", "args": "-y thing"}, "`args` must be a list"),
        ({"command": "x", "env": ["A=1"]}, "`env` must be an object"),
        ({"command": "x", "env": {"A": "${UNSET_VARIABLE}"}}, "UNSET_VARIABLE is not set"),
        ({"command": "x", "env": {"A": "${input:api-key}"}}, r"Write \$\{env:API_KEY\}"),
        ({"command": "x", "cwd": "nowhere"}, "is not a folder"),
        ({"command": "x", "envFile": "nothing.env"}, "cannot be read"),
        ({"command": "x", "type": "websocket"}, "Use 'stdio', 'http' or 'sse'"),
        ({"type": "http"}, "needs a `url`"),
        ({"url": "localhost/mcp"}, "URL is not valid"),
        ({"url": "http://api.invalid", "headers": {"X-Key": "a\nb"}}, "X-Key holds a line break"),
    ],
)
def test_a_faulty_entry_is_named(tmp_path, entry, words):
    with pytest.raises(UsageError, match=f"'one' in .*servers.json.*{words}"):
        load_servers(tmp_path, {"one": entry})


def test_a_faulty_entry_can_be_skipped(tmp_path):
    with pytest.warns(ToolWarning, match="'bad'"):
        assert "count" in load_servers(tmp_path, {"bad": {}, "good": plain()}, skip_failed_sources=True)


def test_servers_in_a_list_are_refused(tmp_path):
    with pytest.raises(UsageError, match="by name"):
        load_servers(tmp_path, [plain()])
