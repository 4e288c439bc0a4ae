import asyncio
import json

import pytest
from langchain.agents import create_agent as create_langchain_agent
from langchain_core.language_models.fake_chat_models import FakeMessagesListChatModel
from langchain_core.messages import AIMessage

from planfold.configs import Settings
from planfold.graphs import create_agent
from planfold.models import ScriptedModel
from planfold.tools.core.catalogue import Catalogue
from tests.sources.helpers import SECRET, load, load_servers, plain
from tests.sources.web_service import document, load_document, status_paths

REQUEST = {"messages": [{"role": "user", "content": "Do it."}]}


@pytest.fixture(params=["invoke", "ainvoke"])
def invoke(request):
    return lambda agent: agent.invoke(REQUEST) if request.param == "invoke" else asyncio.run(agent.ainvoke(REQUEST))


@pytest.fixture
def run(invoke):
    def run(tools, *steps):
        model = ScriptedModel(["\n".join(steps), "Done."])
        out = invoke(create_agent(model, list(tools), settings=Settings(retry_backoff=0)))
        return out["messages"][-1].text, out["run"], model.prompts

    return run


def pick(tools, *names):
    return [tools[name] for name in names]


def test_two_servers_offer_the_same_tool(run, tmp_path):
    tools = load_servers(tmp_path, {"crm": plain("name=crm"), "my wiki": plain("name=wiki")})
    steps = "a = crm__lookup()", "b = my_wiki__lookup()", """answer(f"{a['server']} {b['server']}")"""
    assert run(pick(tools, "crm__lookup", "my_wiki__lookup"), *steps)[0] == "crm wiki"


def test_names_that_python_forbids(run, tmp_path):
    names = ["crm/find", "crm.find", "crm-find", "class", "sorted"]
    schema = {"type": "object", "properties": {"from": {"type": "string"}, "X-Id": {"type": "integer"}}}
    listed = json.dumps([{"name": name, "inputSchema": schema} for name in names])
    tools = list(load_servers(tmp_path, {"crm": plain(f"tools={listed}")}).values())
    steps = [f'r{n} = {spec.plan_name}(from_="a", X_Id=1)' for n, spec in enumerate(Catalogue(tools))]
    last = """answer(" ".join([r["tool"] + r["arguments"]["from"] * r["arguments"]["X-Id"] for r in rs]))"""
    assert run(tools, *steps, "rs = [r0, r1, r2, r3, r4]", last)[0].split() == [f"{name}a" for name in names]


def test_a_server_keeps_its_state_between_runs(run, tmp_path):
    tools = pick(load_servers(tmp_path, {"one": plain()}), "count")
    assert [run(tools, "n = count()", "answer(n)")[0] for _ in range(2)] == ["1", "2"]


def test_one_error_result_fails_one_task(run, tmp_path):
    tools = pick(load_servers(tmp_path, {"one": plain()}), "lookup")
    _, record, prompts = run(tools, 'found = [lookup(value=v) for v in ["a", "missing", "b"]]', "join()")
    assert {task["args"]["value"]: task["status"] for task in record["tasks"]} == {
        "a": "ok",
        "missing": "error",
        "b": "ok",
    }
    assert "No such record" in prompts[-1]


@pytest.mark.parametrize(("name", "attempts"), [("crash_reading", 3), ("crash_writing", 1)])
def test_only_a_read_is_tried_again_on_a_new_server(run, tmp_path, name, attempts):
    tools = load_servers(tmp_path, {"one": plain(f"log={tmp_path / 'log'}", env={"API_TOKEN": SECRET})})
    _, record, prompts = run(pick(tools, name), f"x = {name}()", "join()")
    assert (tmp_path / "log").read_text().split() == [name] * attempts
    assert record["tasks"][0]["status"] == "error" and "hunter2" not in json.dumps([record, prompts])


def test_a_plan_names_the_fields_of_an_api_s_result(run, api, monkeypatch):
    monkeypatch.setenv("SHOP_KEY", SECRET)
    tools = load(url := f"{api.url}/openapi.json", apis={url: {"key_env": "SHOP_KEY"}})
    steps = 'old = get_part("bike", x_id="bell")', 'new = add_part("trike", parts=old["parts"])'
    answer, _, prompts = run(tools.values(), *steps, 'answer(new["parts"][0]["name"])')
    assert answer == "bell" and "-> {name: str, parts:" in prompts[0]


@pytest.mark.parametrize(
    ("step", "requests"), [("get_status(429)", 3), ("get_status(404)", 1), ("post_status(503)", 1)]
)
def test_which_requests_are_tried_again(run, api, tmp_path, step, requests):
    run(load_document(tmp_path, document(status_paths(), api.url)).values(), f"x = {step}", "join()")
    assert len(api.requests) == requests


class ToolCallingModel(FakeMessagesListChatModel):
    def bind_tools(self, tools, **options):
        return self


def test_langchain_s_own_agent(invoke, api, tmp_path):
    tools = load_servers(tmp_path, {"one": plain()}) | load(f"{api.url}/openapi.json")
    calls = [("count", {}), ("lookup", {"value": "missing"}), ("get_part", {"name": "bike"})]
    first = AIMessage("", tool_calls=[{"name": name, "args": args, "id": name} for name, args in calls])
    agent = create_langchain_agent(ToolCallingModel(responses=[first, AIMessage("Done.")]), list(tools.values()))
    assert [(message.status, message.text) for message in invoke(agent)["messages"][2:5]] == [
        ("success", "1"),
        ("error", "No such record"),
        ("success", '{"name": "bike", "parts": []}'),
    ]
