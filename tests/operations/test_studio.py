"""`langgraph dev`, started as a user would and driven through its SDK."""

import json
import os
import shutil
import sys
from pathlib import Path

import httpx
import pytest
from langgraph_sdk import get_sync_client

from benchmarks.services import free_port, listening, wait_until
from tests.helpers import ROOT, request
from tests.openai_server import OpenAIServer
from tests.sources.helpers import plain

QUIET = {"LANGGRAPH_NO_VERSION_CHECK": "true", "LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGSMITH_TRACING": "false"}
on_one_server = pytest.mark.xdist_group("studio")


def dev_server(folder, **variables):
    command = [
        Path(sys.executable).with_name("langgraph"),
        "dev",
        "--no-browser",
        "--no-reload",
        "--port",
        port := free_port(),
    ]
    return listening(command, port, cwd=folder, env=os.environ | QUIET | variables), f"http://127.0.0.1:{port}"


def tokens(replies):
    """A message that shows a plan's later calls cost no model call, and need have no count."""
    return sum(reply["usage_metadata"]["total_tokens"] for reply in replies if reply["usage_metadata"])


@pytest.fixture(scope="module")
def studio(tmp_path_factory, host):
    """One server, with the project's two graphs and the ported app's."""
    folder, model = tmp_path_factory.mktemp("studio"), OpenAIServer()
    shutil.copy(Path(__file__).with_name("ported_app.py"), folder)
    config = json.loads((ROOT / "langgraph.json").read_text())
    config["graphs"] |= {name: f"./ported_app.py:{name}" for name in ("plain", "desk")}
    (folder / "langgraph.json").write_text(json.dumps(config))
    (folder / "servers.json").write_text(json.dumps({"mcpServers": {"plain": plain()}}))
    sources = f"{ROOT / 'examples/tools.py'},{ROOT / 'examples/documents'},servers.json"
    settings = {"MODEL": "openai:any", "TOOLS": sources, "APPROVE_WRITES": "1", "CATALOGUE_TOKENS": "0"}
    settings |= {"DATA_DIR": str(folder / "data"), "CACHE_DIR": str(folder / "cache")}
    variables = {f"PLANFOLD_{name}": value for name, value in settings.items()}
    server, url = dev_server(folder, OPENAI_BASE_URL=f"{host(model.app)}/v1", **variables)
    with server:
        wait_until(lambda: httpx.get(f"{url}/ok", timeout=60).is_success, "the server")
        yield get_sync_client(url=url, api_key=None), model, folder


@on_one_server
def test_both_graphs_answer_stream_and_wait_for_approval(studio):
    client, openai, _ = studio
    for graph in ("llmcompiler", "rewoo"):
        [assistant] = client.assistants.search(graph_id=graph)
        assert "messages" in client.assistants.get_schemas(assistant["assistant_id"])["input_schema"]["properties"]
        openai.replies = ['a = search_documents("Corvane")\nb = get_product("teapot")', "It is tall."]
        thread = client.threads.create()["thread_id"]
        parts = list(client.runs.stream(thread, graph, input=request("Corvane?"), stream_mode="messages-tuple"))
        streamed = [part.data[0] for part in parts if part.event == "messages"]
        assert "".join(m["content"] for m in streamed if m["type"] != "tool") == "It is tall."
        values = client.threads.get_state(thread)["values"]
        assert [message["type"] for message in values["messages"]] == ["human", "ai", "tool", "tool", "ai"]
        assert "Corvane" in values["messages"][2]["content"]
        assert "search_documents" in values["run"]["tools"]
        assert any(why.startswith("matches") for why in values["run"]["why"].values())

    openai.replies = ['a = restock("teapot", 3)\nb = about()\nanswer(a)']
    paused = client.runs.wait(thread, "llmcompiler", input=request("Restock 3 teapots"))
    actions = paused["__interrupt__"][0]["value"]["action_requests"]
    assert actions[0]["args"] == {"name": "teapot", "quantity": 3}
    decisions = [{"type": "approve"}] * len(actions)
    run = client.runs.wait(thread, "llmcompiler", command={"resume": {"decisions": decisions}})["run"]
    assert (run["answer"], [task["status"] for task in run["tasks"]]) == ("15", ["ok", "ok"])


@on_one_server
def test_a_ported_app_describes_itself(studio):
    client, *_ = studio
    [assistant] = client.assistants.search(graph_id="desk")
    schemas = client.assistants.get_schemas(assistant["assistant_id"])
    assert {"messages", "tenant"} <= schemas["input_schema"]["properties"].keys()
    assert {"ticket", "structured_response", "run"} <= schemas["output_schema"]["properties"].keys()
    assert "tenant" in schemas["state_schema"]["properties"]
    assert "user" in schemas["context_schema"]["properties"]
    nodes = {node["id"] for node in client.assistants.get_graph(assistant["assistant_id"], xray=True)["nodes"]}
    assert {"model", "tools", "HumanInTheLoopMiddleware.after_model"} <= nodes


@on_one_server
def test_a_ported_app_keeps_its_state_context_guards_and_format(studio):
    client, openai, _ = studio
    openai.replies = [
        'account = get_account()\nopen_ticket(account)\npaid = ask_amount()\nanswer({"summary": refund(paid)})'
    ]
    thread = client.threads.create()["thread_id"]

    def run(**given):
        return client.runs.wait(thread, "desk", context={"user": "ann"}, **given)

    asked = run(input=request("Refund me, I am ann@example.com") | {"tenant": "acme"})
    assert [pause["value"] for pause in asked["__interrupt__"]] == ["How much?"]
    prompt = json.dumps(openai.requests[-1])
    assert "You help ann of acme." in prompt
    assert "[REDACTED_EMAIL]" in prompt and "ann@example.com" not in prompt

    gated = run(command={"resume": 30})
    [action] = gated["__interrupt__"][0]["value"]["action_requests"]
    [call] = client.threads.get_state(thread)["values"]["messages"][-1]["tool_calls"]
    assert (call["name"], call["args"]) == (action["name"], action["args"]) == ("refund", {"amount": 30})

    out = run(command={"resume": {"decisions": [{"type": "approve"}]}})
    assert (out["ticket"], out["structured_response"]) == ("acme/ann", {"summary": "30 for acme/ann"})
    replies = [message for message in out["messages"] if message["type"] == "ai"]
    results = [message["tool_call_id"] for message in out["messages"] if message["type"] == "tool"]
    assert [call["id"] for reply in replies for call in reply["tool_calls"]] == results
    assert {reply["name"] for reply in replies} == {"desk"}
    assert tokens(replies) == 110  # One model call.


@on_one_server
@pytest.mark.parametrize("graph", ["plain", "desk"])
@pytest.mark.parametrize("mode", ["messages-tuple", "messages"])
def test_a_front_end_sees_a_call_before_it_ends_and_its_result_before_the_next(studio, graph, mode):
    client, openai, folder = studio
    first, second = f"{graph}-{mode}", f"{graph}-{mode}-next"
    plan = f'a = get_signal("{first}")\nb = get_signal(a + "-next")\nc = get_account()'
    openai.replies = [plan, '{"summary": "Done"}']
    thread, seen = client.threads.create()["thread_id"], []
    given = {"input": request("Wait") | {"tenant": "acme"}, "context": {"user": "bo"}}
    for part in client.runs.stream(thread, graph, stream_mode=mode, **given):
        assert part.event != "error", part.data
        is_message = part.event in ("messages", "messages/partial", "messages/complete")
        for message in part.data[:1] if is_message else ():
            seen.append(message)
            # Each tool ends only once the front end has seen what should come before that.
            if any(call["args"] == {"name": first} for call in message.get("tool_calls", ())):
                (folder / first).touch()
            if message["type"] == "tool" and message["content"] == first:
                (folder / second).touch()
    assert sorted(m["content"] for m in seen if m["type"] == "tool" and m["name"].startswith("get_")) == [
        "acme/bo",
        first,
        second,
    ]
    assert not any("get_signal" in str(message["content"]) for message in seen)
    stored = client.threads.get_state(thread)["values"]["messages"]
    seen_ids, stored_ids = ({one["id"] for one in some} - {stored[0]["id"]} for some in (seen, stored))
    assert seen_ids == stored_ids
    seen_calls, stored_calls = ({c["id"] for one in some for c in one.get("tool_calls", ())} for some in (seen, stored))
    assert (seen_calls, len(stored_calls)) == (stored_calls, 3 if graph == "plain" else 4)
    replies = [message for message in stored if message["type"] == "ai"]
    assert {reply["name"] for reply in replies} == {graph}
    assert tokens(replies) == 220


@pytest.mark.parametrize(("token", "status"), [("t" * 20, 200), ("", 401)])
def test_the_deployment_config_needs_a_token(tmp_path, openai, token, status):
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy")
    server, url = dev_server(tmp_path / "deploy", PLANFOLD_MODEL="openai:any", PLANFOLD_TOKEN=token)
    with server:
        headers = [{}, {"Authorization": "Bearer wrong"}, {"Authorization": f"Bearer {token}".strip()}]
        answers = [httpx.post(f"{url}/threads", json={}, headers=given, timeout=60) for given in headers]
    assert [answer.status_code for answer in answers] == [401, 401, status]
