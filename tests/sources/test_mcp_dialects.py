"""Config files of other clients, and what they forbid. Most are only read, which starts no server."""

import json
from pathlib import Path

import pytest

from planfold.configs import UsageError
from planfold.tools.core.errors import ToolWarning
from planfold.tools.sources.mcp.config import enabled_entries, read_server
from planfold.tools.sources.mcp.dialects import is_mcp_config
from tests.sources.helpers import about, load, plain, save

RUN = {"command": "crm-server", "args": ["-v"]}
URL = "https://crm.invalid/mcp"


def read(document, path=Path("mcp.json")):
    assert is_mcp_config(document)
    return {name: read_server(name, entry, document, path) for name, entry in enabled_entries(document, path).items()}


def one(entry=None, **top):
    return {"mcpServers": {"crm": RUN | (entry or {})}} | top


@pytest.mark.parametrize(
    "document",
    [
        one({"type": "local", "tools": ["*"], "env": {"A": "1"}}),
        one({"env": {"A": "1"}, "autoApprove": [], "alwaysAllow": ["x"], "trust": False, "timeout": 60}),
        one({"env": {"A": "1"}}, tools={"sandbox": True}, mcp={"discovery": {"enabled": True}}),
        {"mcp_servers": {"crm": RUN | {"env": {"A": "1"}, "tool_timeout_sec": 9}}, "approval_policy": "never"},
        {"context_servers": {"crm": RUN | {"env": {"A": "1"}}}, "enable_language_server": False},
        {"context_servers": {"crm": {"command": {"path": "crm-server", "args": ["-v"], "env": {"A": "1"}}}}},
        {"mcp": {"crm": {"type": "local", "command": ["crm-server", "-v"], "environment": {"A": "1"}}}},
        {"mcp": {"servers": {"crm": {"type": "local", "command": ["crm-server", "-v"], "environment": {"A": 1}}}}},
        {"mcpServers": {"crm": {"transport": RUN | {"type": "stdio", "env": {"A": "1"}}}}},
        {
            "projects": {
                str(Path.cwd()): one({"env": {"A": "1"}}, allowedTools=[]),
                "/other": {"mcpServers": {"b": RUN}},
            }
        },
    ],
)
def test_each_client_names_the_same_program(document):
    [server] = read(document).values()
    assert (server.name, server.command, server.env) == ("crm", ["crm-server", "-v"], {"A": "1"})
    assert server.rules.allows("anything")


@pytest.mark.parametrize(
    "entry",
    [
        {"httpUrl": URL, "headers": {"Authorization": "Bearer $CRM_TOKEN"}},
        {"serverUrl": URL, "headers": {"Authorization": "Bearer ${file:token}"}},
        {"type": "remote", "url": URL, "headers": {"Authorization": "Bearer {env:CRM_TOKEN}"}},
        {"url": URL, "bearer_token_env_var": "CRM_TOKEN"},
        {"url": URL, "env_http_headers": {"Authorization": "CRM_HEADER", "X-Other": "UNSET"}},
    ],
)
def test_each_client_names_the_same_token(entry, monkeypatch, tmp_path):
    monkeypatch.setenv("CRM_TOKEN", "t0ken-1")
    monkeypatch.setenv("CRM_HEADER", "Bearer t0ken-1")
    save(tmp_path / "token", "t0ken-1\n")
    server = read({"mcpServers": {"crm": entry}}, tmp_path / "mcp.json")["crm"]
    assert (server.url, server.headers, server.oauth) == (URL, {"Authorization": "Bearer t0ken-1"}, None)
    assert server.secrets.data("t0ken-1") == "[hidden]"


def test_a_bare_variable_is_filled_in_only_where_one_is_meant(monkeypatch):
    monkeypatch.setenv("TOWN", "Oslo")
    monkeypatch.setenv("word", "no")
    server = read(one({"args": ["$TOWN/a", "echo $TOWN", "$UNSET"], "env": {"A": "$TOWN", "B": "pa$word"}}))["crm"]
    assert (server.command[1:], server.env) == (["Oslo/a", "echo $TOWN", "$UNSET"], {"A": "Oslo", "B": "pa$word"})
    with pytest.warns(ToolWarning, match="UNSET_TOKEN is not set"):
        read(one({"env": {"A": "$UNSET_TOKEN"}}))


@pytest.mark.parametrize(
    "document",
    [
        one({"includeTools": ["find(query)"]}),
        one({"tools": ["find"]}),
        one({"tools": "find"}),
        one({"enabled_tools": ["find", "delete"], "disabled_tools": ["delete"]}),
        one({"excludeTools": ["del*"]}),
        one({"tools": {"delete": {"enabled": False}}}),
        one({"tools": {"include": ["find"]}}),
        one(tools={"exclude": ["crm__delete"]}),
        one(excludeTools=["mcp_crm_delete"], allowedTools=["run_shell_command"]),
        one(tools={"crm*": False, "crm_find": True, "find": False}),
        one(permission={"crm_delete": "deny", "bash": {"rm *": "deny"}}),
        one(permissions=[{"action": "crm_del*", "resource": "*", "effect": "deny"}]),
        one(permissions={"deny": ["mcp__crm__delete", "Bash(rm *)"]}),
        one(agent={"profiles": {"write": {"context_servers": {"crm": {"tools": {"delete": False}}}}}}),
        one(agent={"tool_permissions": {"tools": {"mcp:crm:delete": {"default": "deny"}}}}),
    ],
)
def test_a_forbidden_tool_is_not_allowed(document):
    assert list(filter(read(document)["crm"].rules.allows, ["find", "delete"])) == ["find"]


@pytest.mark.parametrize(
    "top", [{"mcp": {"excluded": ["Bank"]}}, {"mcp": {"allowed": ["crm"]}}, {"excludeMCPServers": ["bank"]}]
)
def test_a_forbidden_server_is_not_even_read(top):
    assert list(read({"mcpServers": {"crm": RUN, "bank": {"command": "${UNSET}"}}} | top)) == ["crm"]


@pytest.mark.parametrize(
    ("document", "key"),
    [
        (one({"blockedTools": ["delete"]}), "blockedTools"),
        (one({"tool_allowlist": []}), "tool_allowlist"),
        (one({"readOnly": True}), "readOnly"),
        (one({"allowWrites": False}), "allowWrites"),
        (one({"sandboxEnabled": True}), "sandboxEnabled"),
        (one({"includeTools": {"find": 1}}), "includeTools"),
        (one({"tools": {"delete": "sometimes"}}), "tools.delete"),
        (one(mcp={"denylist": ["crm"]}), "denylist"),
        (one(blockedServers=["crm"]), "blockedServers"),
    ],
)
def test_a_restriction_that_is_not_understood_is_an_error(document, key):
    with pytest.raises(UsageError, match=f"`{key}`"):
        read(document)


def test_an_unknown_key_that_forbids_nothing_is_no_error():
    assert read(one({"blockedTools": [], "readOnly": False, "allowWrites": True, "description": "Only ours"}))


def test_a_codex_file_is_loaded_and_obeyed(tmp_path, monkeypatch):
    monkeypatch.setenv("COLOUR", "blue")
    entry = plain(enabled_tools=["about", "lookup"], env_vars=["COLOUR", "UNSET"])
    lines = ["[mcp_servers.crm]", *(f"{key} = {json.dumps(value)}" for key, value in entry.items())]
    tools = load(save(tmp_path / "config.toml", "\n".join([*lines, 'tools.lookup.approval_mode = "prompt"'])))
    assert {name: tool.metadata["effect"] for name, tool in tools.items()} == {"about": "read", "lookup": "write"}
    assert about(tools)["COLOUR"] == "blue"


def test_an_empty_allow_list_allows_nothing(tmp_path):
    with pytest.warns(ToolWarning, match="allows none"):
        assert load(save(tmp_path / "mcp.json", {"mcpServers": {"crm": plain(includeTools=[])}})) == {}


def test_a_misspelt_name_gives_a_warning(tmp_path):
    document = {"mcpServers": {"crm": plain(excludeTools=["Count"])}, "mcp": {"excluded": ["crm."]}}
    with pytest.warns(ToolWarning) as caught:
        load(save(tmp_path / "mcp.json", document))
    assert ["'crm.'" in str(caught[0].message), "'Count'" in str(caught[1].message)] == [True, True]


def test_the_rules_of_the_default_agent_are_obeyed():
    rules = read(one(agent={"build": {"tools": {"crm_wipe": False}}}))["crm"].rules
    assert not rules.allows("wipe") and rules.allows("lookup")
