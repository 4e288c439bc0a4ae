import asyncio
import json
import logging
import os
import signal
import traceback
from concurrent.futures import ThreadPoolExecutor

import pytest

from planfold.configs import PlanfoldError
from planfold.tools import load_tools
from planfold.tools.core.errors import ToolError, ToolWarning
from tests.sources.helpers import SECRET, about, eventually, has_ended, load_servers, plain, save


@pytest.fixture
def tools(tmp_path):
    return load_servers(tmp_path, {"crm": plain(f"log={tmp_path / 'log'}", env={"API_TOKEN": SECRET})})


def test_every_page_is_listed_and_only_a_hint_makes_a_read(tools):
    assert len(tools) == 9
    assert tools["lookup"].metadata == {"effect": "read", "source": "crm"}
    assert tools["refuse"].metadata["effect"] == "write"


def test_one_session_serves_every_thread_and_loop(tools):
    count = tools["count"]

    async def blocking_inside_a_loop():
        return count.invoke({})

    with ThreadPoolExecutor() as pool:
        assert [
            count.invoke({}),
            asyncio.run(count.ainvoke({})),
            asyncio.run(count.ainvoke({})),
            asyncio.run(blocking_inside_a_loop()),
            pool.submit(count.invoke, {}).result(),
        ] == ["1", "2", "3", "4", "5"]


def test_calls_run_at_once(tools):
    assert len(asyncio.run(tools["meet"].abatch([{}, {}, {}]))) == 3


def test_a_cancelled_call_leaves_the_session_standing(tools):
    assert tools["count"].invoke({}) == "1"
    with pytest.raises(TimeoutError):
        asyncio.run(asyncio.wait_for(tools["sleep"].ainvoke({}), 0.1))
    assert tools["count"].invoke({}) == "2"


def test_arguments_that_are_not_json_leave_the_session_standing(tools):
    assert tools["count"].invoke({}) == "1"
    with pytest.raises(ToolError, match="cannot be sent"):
        tools["count"].invoke({"value": "\ud800"})
    assert tools["count"].invoke({}) == "2"


def test_servers_start_at_once(tmp_path):
    (folder := tmp_path / "started").mkdir()
    tools = load_servers(tmp_path, {name: plain(f"gather={folder}") for name in "abc"}, source_timeout=30)
    assert len(tools) == 27


def test_a_clash_of_names_cannot_get_a_tool_past_exclude(tmp_path):
    path = save(tmp_path / "servers.json", {"mcpServers": {"a": plain(), "b": plain()}})
    tools = load_tools(path, include=["lookup", "count"], exclude="count")
    assert [tool.name for tool in tools] == ["a__lookup", "b__lookup"]


def test_arguments_may_have_names_that_langchain_uses(tools):
    arguments = {"self": 1, "config": 2, "run_manager": 3, "callbacks": 4}
    assert json.loads(tools["lookup"].invoke(arguments))["arguments"] == arguments


def blob(kind):
    return {"type": "resource", "resource": {"uri": "note://1", "mimeType": kind, "blob": "YSxi"}}


def block(text):
    return {"type": "text", "text": text}


@pytest.mark.parametrize(
    ("result", "value"),
    [
        ({"content": [block("4")], "structuredContent": {"result": 4}}, {"result": 4}),
        ({"content": [block("Name: Zoë")], "structuredContent": {"name": "Zoë"}}, {"name": "Zoë"}),
        ({"content": [block("Bins")], "structuredContent": {"bytes": 4}}, {"bytes": 4, "_mcp_text": "Bins"}),
        ({"content": [block("Sent")], "structuredContent": {}}, "Sent"),
        ({"content": [], "structuredContent": {}}, {}),
        ({"content": [block("[1]")], "structuredContent": [1]}, [1]),
        ({"content": [block("one"), block("two")]}, "one\ntwo"),
        ({"content": [block('{"id": 1}'), block('{"id": 2}')]}, [{"id": 1}, {"id": 2}]),
        ({"content": [{"type": "resource", "resource": {"uri": "note://1", "text": "A note"}}]}, "A note"),
        (
            {"content": [{"type": "resource_link", "uri": "note://1", "name": "note"}]},
            [{"uri": "note://1", "name": "note"}],
        ),
        ({"content": []}, ""),
        ({"content": [blob("text/csv")]}, "a,b"),
        ({"content": [blob("application/pdf")]}, "[application/pdf content of note://1]"),
    ],
)
def test_results(tools, result, value):
    assert tools["reply"].invoke({"value": result}) == value


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Confirm it.", 'Confirm it.\n{"form": "F-1"}'),
        ('{"form":"F-1"}', '{"form":"F-1"}'),
        ("x" * 5000, "x" * 5000 + '\n{"form": "F-1"}'),
    ],
    ids=["both", "the same", "long"],
)
def test_an_error_is_whole_with_its_structured_part(tools, text, message):
    with pytest.raises(ToolError) as caught:
        tools["reply"].invoke(
            {"value": {"isError": True, "content": [block(text)], "structuredContent": {"form": "F-1"}}}
        )
    assert str(caught.value) == message


def test_an_image_goes_in_the_artifact(tools):
    image = {"type": "image", "data": "aGk=", "mimeType": "image/png"}
    message = tools["reply"].invoke({"type": "tool_call", "id": "1", "args": {"value": {"content": [image]}}})
    assert (message.content, message.artifact) == ("[image/png content]", [image])


@pytest.mark.parametrize(("name", "words"), [("lookup", "No such record"), ("refuse", "Quota used up")])
def test_an_error_from_the_server_is_final(tools, name, words):
    with pytest.raises(ToolError, match=words) as caught:
        tools[name].invoke({"value": "missing"})
    assert not caught.value.retryable and not caught.value.unknown_outcome


@pytest.mark.parametrize(("name", "is_read"), [("crash_reading", True), ("crash_writing", False)])
def test_a_call_that_the_server_dies_in_is_not_repeated(tools, tmp_path, name, is_read):
    with pytest.raises(ToolError, match=r"(?s)'crm' broke off.*fatal: \[hidden\].*exit status 3") as caught:
        tools[name].invoke({})
    assert (caught.value.retryable, caught.value.unknown_outcome) == (is_read, not is_read)
    assert sorted(asyncio.run(tools["count"].abatch([{}, {}, {}]))) == ["1", "2", "3"]  # One new server for all.
    assert (tmp_path / "log").read_text() == f"{name}\n"


def test_a_write_goes_to_a_new_server_if_the_old_one_died_while_idle(tools):
    pid = about(tools)["pid"]
    guard = os.getpgid(pid)
    os.kill(pid, signal.SIGKILL)
    eventually(lambda: has_ended(guard))
    assert tools["count"].invoke({}) == "1"


def test_a_server_that_exits_at_start_is_named_and_skipping_it_is_a_choice(tmp_path):
    servers = {"good": plain(), "bad": plain("fail=1")}
    with pytest.raises(PlanfoldError, match=r"(?s)'bad' exited.*cannot log in with.*skip_failed_sources"):
        load_servers(tmp_path, servers)
    with pytest.warns(ToolWarning, match=r"(?s)'bad'.*cannot log in"):
        assert load_servers(tmp_path, servers, skip_failed_sources=True)["count"].invoke({}) == "1"


@pytest.mark.parametrize(
    ("entry", "words"),
    [({"command": "no-such-program"}, "Cannot run 'no-such-program'"), (plain("endless=1"), "never ends")],
)
def test_a_server_that_cannot_serve(tmp_path, entry, words):
    with pytest.raises(PlanfoldError, match=words):
        load_servers(tmp_path, {"one": entry})


def test_a_silent_server_is_given_up_and_stopped(tmp_path):
    (folder := tmp_path / "started").mkdir()
    with pytest.raises(PlanfoldError, match=r"did not start within 1 s.*source_timeout"):
        load_servers(tmp_path, {"one": plain(f"gather={folder}")}, source_timeout=1)
    eventually(lambda: all(map(has_ended, os.listdir(folder))))


def test_a_faulty_tool_is_named_and_the_rest_load(tmp_path):
    listed = [{"name": "bare"}, {"name": "odd", "inputSchema": {"type": "string"}}, {"name": "bad", "description": 1}]
    with pytest.warns(ToolWarning) as caught:
        assert list(load_servers(tmp_path, {"one": plain(f"tools={json.dumps(listed)}")})) == ["bare"]
    assert ["'odd'" in str(caught[0].message), "'bad'" in str(caught[1].message)] == [True, True]


def test_secrets_reach_no_description_result_or_log(tmp_path, caplog, capfd):
    caplog.set_level(logging.DEBUG)
    env = {"API_TOKEN": SECRET, "DATABASE": "postgres://me:pa55word@db/shop", "REGION": "europe-west"}
    tools = load_servers(tmp_path, {"one": plain("banner=1", env=env)})
    seen = about(tools)
    assert [seen[name] for name in env] == ["[hidden]", "postgres://me:[hidden]@db/shop", "europe-west"]
    assert "hunter2" not in repr(tools) + caplog.text + str(capfd.readouterr())


def test_secrets_reach_no_error(tmp_path):
    entry = plain("fail=1", "--api-key", "letmein", "--url=https://x.test/?token=abcd99", env={"API_TOKEN": SECRET})
    with pytest.raises(PlanfoldError) as caught:
        load_servers(tmp_path, {"one": entry})
    text = "".join(traceback.format_exception(caught.value))
    assert "cannot log in with [hidden]" in text
    assert not any(secret in text for secret in ("hunter2", "letmein", "abcd99"))
