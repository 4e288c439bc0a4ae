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
from tests.sources.helpers import plain

QUIET = {"LANGGRAPH_NO_VERSION_CHECK": "true", "LANGGRAPH_CLI_NO_ANALYTICS": "1", "LANGSMITH_TRACING": "false"}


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


def test_both_graphs_answer_stream_and_wait_for_approval(tmp_path, openai):
    shutil.copy(ROOT / "langgraph.json", tmp_path)
    (tmp_path / "servers.json").write_text(json.dumps({"mcpServers": {"plain": plain()}}))
    sources = f"{ROOT / 'examples/tools.py'},{ROOT / 'examples/documents'},servers.json"
    settings = {"MODEL": "openai:any", "TOOLS": sources, "APPROVE_WRITES": "1", "CATALOGUE_TOKENS": "0"}
    server, url = dev_server(tmp_path, **{f"PLANFOLD_{name}": value for name, value in settings.items()})
    with server:
        wait_until(lambda: httpx.get(f"{url}/ok", timeout=60).is_success, "the server")
        client = get_sync_client(url=url, api_key=None)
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


@pytest.mark.parametrize(("token", "status"), [("t" * 20, 200), ("", 401)])
def test_the_deployment_config_needs_a_token(tmp_path, openai, token, status):
    shutil.copytree(ROOT / "deploy", tmp_path / "deploy")
    server, url = dev_server(tmp_path / "deploy", PLANFOLD_MODEL="openai:any", PLANFOLD_TOKEN=token)
    with server:
        headers = [{}, {"Authorization": "Bearer wrong"}, {"Authorization": f"Bearer {token}".strip()}]
        answers = [httpx.post(f"{url}/threads", json={}, headers=given, timeout=60) for given in headers]
    assert [answer.status_code for answer in answers] == [401, 401, status]
