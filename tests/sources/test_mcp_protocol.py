"""Lists, failures, progress and questions, as an agent meets them."""

import json

import pytest
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.graph import MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, Interrupt

from planfold.cli import questions
from planfold.configs import Settings
from planfold.graphs import create_agent
from planfold.models import ScriptedModel
from planfold.tools.core.errors import ToolError, ToolWarning
from tests.sources.helpers import SECRET, load_servers, plain

THREAD = {"configurable": {"thread_id": "1"}}
REQUEST = {"messages": [("user", "Go")]}
SEATS = {"action": "accept", "content": {"seats": 2}}


def served(folder, *options, **settings):
    return load_servers(folder, {"crm": plain(*options)}, **settings)


@pytest.fixture(scope="module")
def tools(tmp_path_factory):
    return served(tmp_path_factory.mktemp("crm"))


def agent_for(tools, *plans, checkpointer=None, **options):
    model = ScriptedModel([*plans, "Done.", "Done.", "Done."])
    return create_agent(model, list(tools.values()), checkpointer=checkpointer, **options)


def calls(out):
    return [(task["tool"], task["status"]) for task in out["run"]["tasks"]]


def answer(out):
    return json.loads(out["messages"][-1].text)


def steps(*steps):
    return f"value={ {'steps': [list(step) for step in steps]}!r}"


def page(name, cursor=None):
    return {"tools": [{"name": name}]} | ({} if cursor is None else {"nextCursor": cursor})


@pytest.mark.parametrize(
    "pages",
    [
        {"first": page("a", ""), "": page("b")},
        {"first": page("a", "2"), "2": page("b", "")},
        {"first": page("a", "2"), "2": page("b", ""), "": page("a", "2")},
    ],
)
def test_an_empty_cursor_is_followed(tmp_path, pages):
    assert list(served(tmp_path, f"pages={json.dumps(pages)}")) == ["a", "b"]


def test_what_a_list_says_about_its_tools(tmp_path):
    listed = [
        {"name": "rows", "outputSchema": {"type": "array"}, "annotations": {"readOnlyHint": True}},
        {"name": "both", "_meta": {"ui": {"visibility": ["model", "app"]}}},
        {"name": "button", "_meta": {"ui": {"visibility": ["app"]}}},
    ]
    entry = plain(f"tools={json.dumps(listed)}", f"instructions=Use pence. {SECRET}", env={"API_TOKEN": SECRET})
    tools = load_servers(tmp_path, {"crm": entry, "web": entry}, untrusted_servers=["w*"])
    effects = {name: tool.metadata["effect"] for name, tool in tools.items()}
    assert effects == {"crm__rows": "read", "crm__both": "write", "web__rows": "write", "web__both": "write"}
    assert tools["crm__rows"].metadata["instructions"] == "Use pence. [hidden]"


@pytest.mark.parametrize(("code", "is_unknown"), [(-32603, True), (0, True), (-32602, False)])
def test_an_internal_error_on_a_write_is_an_unknown_outcome(tools, code, is_unknown):
    with pytest.raises(ToolError) as caught:
        tools["refuse"].invoke({"code": code})
    assert (caught.value.unknown_outcome, caught.value.retryable) == (is_unknown, False)


def replying(*texts, **more):
    return f"reply(value={ {'content': [{'type': 'text', 'text': text} for text in texts], **more}!r})"


@pytest.mark.parametrize(
    "plan",
    [
        f"x = [count(b) for b in {replying('old-ui')}]",
        f"x = [count(b) for b in sorted({replying('old', 'new')})]",
        f"x = count({replying('old-ui')}[0])",
        f"x = [count(b) for _, b in enumerate({replying('old-ui')})]",
        f"x = [count(b) for b in {replying('[FILE] a.txt')}]",
    ],
)
def test_no_write_is_made_for_a_letter_of_a_text(tools, plan):
    assert calls(agent_for(tools, plan).invoke(REQUEST)) == [("reply", "ok")]


def test_a_text_is_still_a_text(tools):
    plan = f"t = {replying('old', 'new')}\nanswer([t.splitlines(), t[:2], len(t), 'new' in t, t + '!', t.upper()])"
    assert answer(agent_for(tools, plan).invoke(REQUEST)) == [["old", "new"], "ol", 7, True, "old\nnew!", "OLD\nNEW"]


def test_no_write_is_made_for_the_text_beside_structured_content(tools):
    plan = f"x = [count(name) for name in {replying('One member', structuredContent={'ann': 1})}]"
    made = [task["args"] for task in agent_for(tools, plan).invoke(REQUEST)["run"]["tasks"] if task["status"] == "ok"]
    assert made[1:] == [{"value": "ann"}]


@pytest.mark.parametrize(("longest", "status"), [(60, "ok"), (0.6, "error")])
def test_progress_keeps_a_call_alive_up_to_a_limit(tools, longest, status):
    work = steps(*(step for done in range(14) for step in (("progress", done), ("wait", 0.05))))
    settings = Settings(tool_timeout=0.5, max_tool_seconds=longest)
    [task] = agent_for(tools, f"answer(count({work}))", settings=settings).invoke(REQUEST)["run"]["tasks"]
    assert (task["status"], "max_tool_seconds" in str(task.get("error"))) == (status, status == "error")


def test_questions_pause_the_run_and_the_write_is_sent_once(tmp_path):
    plan = f"answer(count({steps(('ask', 'Out?'), ('ask', 'Back?'))}))"
    agent = agent_for(served(tmp_path), plan, checkpointer=InMemorySaver())
    [first] = agent.invoke(REQUEST, THREAD)["__interrupt__"]
    assert first.value == {"type": "mcp_elicitation", "server": "crm", "tool": "count", "message": "Out?"}
    with pytest.raises(ValueError, match="two"):
        agent.invoke(Command(resume={first.id: {"seats": "two"}}), THREAD)
    [second] = agent.invoke(Command(resume={first.id: {"seats": 2}}), THREAD)["__interrupt__"]
    out = agent.invoke(Command(resume={second.id: "decline"}), THREAD)
    assert answer(out) == {"replies": [SEATS, {"action": "decline"}], "calls": 1}


def test_a_write_that_was_approved_is_sent_once_though_it_asks(tmp_path):
    plan, settings = f"answer(count({steps(('ask', 'Seats?'))}))", Settings(approve_writes=True)
    agent = agent_for(served(tmp_path), plan, checkpointer=InMemorySaver(), settings=settings)
    out = agent.invoke(REQUEST, THREAD)
    while asked := out.get("__interrupt__"):
        reply = {"seats": 2} if "message" in asked[0].value else {"decisions": [{"type": "approve"}]}
        out = agent.invoke(Command(resume={asked[0].id: reply}), THREAD)
    assert answer(out) == {"replies": [SEATS], "calls": 1}


@pytest.mark.parametrize("is_staggered", [False, True])
def test_questions_of_calls_that_overlap_get_their_own_answers(tools, is_staggered):
    asking = [f"lookup({steps(('ask', name))})" for name in ("1", "2")]
    asking[1] += f" if reply({steps(('wait', 0.03))}) else None" * is_staggered
    plan = (
        f"slow = about({steps(('wait', 0.2))})\na = {asking[0]}\nb = {asking[1]}\nanswer([a['replies'], b['replies']])"
    )
    agent = agent_for(tools, plan, checkpointer=InMemorySaver())
    asked = agent.invoke(REQUEST, THREAD)["__interrupt__"]
    assert [one.value["tool"] for one in asked] == ["lookup", "lookup"]
    out = agent.invoke(Command(resume={one.id: {"seats": int(one.value["message"])} for one in asked}), THREAD)
    assert [reply["content"]["seats"] for [reply] in answer(out)] == [1, 2]


@pytest.mark.parametrize(("name", "status", "sent"), [("count", "error", 0), ("lookup", "ok", 1)])
def test_after_a_restart_only_a_read_is_sent_again(tmp_path, name, status, sent):
    plan, saver = f"answer({name}({steps(('ask', 'Seats?'))}))", InMemorySaver()
    [asked] = agent_for(served(tmp_path), plan, checkpointer=saver).invoke(REQUEST, THREAD)["__interrupt__"]
    out = agent_for(anew := served(tmp_path), checkpointer=saver).invoke(
        Command(resume={asked.id: {"seats": 2}}), THREAD
    )
    assert calls(out) == [(name, status)]
    assert json.loads(anew["about"].invoke({"value": {"steps": []}}))["calls"] == sent + 1


@pytest.mark.parametrize("is_restarted", [False, True])
@pytest.mark.parametrize("is_by_id", [False, True])
def test_another_agent_sends_a_write_that_asks_only_once(tmp_path, is_restarted, is_by_id):
    saver = InMemorySaver()

    def graph_of(tools):
        graph = StateGraph(MessagesState).add_node("tools", ToolNode([tools["count"]]))
        return graph.set_entry_point("tools").compile(checkpointer=saver)

    call = {"name": "count", "args": {"value": {"steps": [["ask", "Seats?"]]}}, "id": "1"}
    tools = served(tmp_path)
    [asked] = graph_of(tools).invoke({"messages": [AIMessage("", tool_calls=[call])]}, THREAD)["__interrupt__"]
    if is_restarted:
        tools = served(tmp_path)
    out = graph_of(tools).invoke(Command(resume={asked.id: "decline"} if is_by_id else "decline"), THREAD)
    assert out["messages"][-1].status == ("error" if is_restarted else "success")
    assert json.loads(tools["about"].invoke({"value": {"steps": []}}))["calls"] == (1 if is_restarted else 2)


def test_a_question_that_nobody_can_answer_is_cancelled(tools):
    assert json.loads(tools["count"].invoke({"value": {"steps": [["ask", "?"]]}}))["replies"] == [{"action": "cancel"}]


def test_the_terminal_asks_for_each_field(monkeypatch):
    typed = iter(["accept", "two", "2", "007", "y", ""])
    monkeypatch.setattr(questions, "read_line", lambda _: next(typed))
    kinds = {"seats": "integer", "code": "string", "window": "boolean", "note": "string"}
    form = {"properties": {name: {"type": kind} for name, kind in kinds.items()}, "required": ["seats"]}
    value = {"type": "mcp_elicitation", "server": "crm", "tool": "book", "message": "Seats?"}
    question = Interrupt(value, id="1", response_schema={"anyOf": [form]})
    assert questions.ask_question(question) == {"seats": 2, "code": "007", "window": True}


@pytest.mark.parametrize(
    ("left_out", "options", "usable"),
    [([], {}, ["rows", "drop"]), ([], {"interrupt_on": {"refuse": True}}, ["rows"]), (["refuse"], {}, [])],
)
def test_tools_that_appear_later_get_past_no_choice_of_the_user(tmp_path, left_out, options, usable):
    later = [{"name": "rows", "annotations": {"readOnlyHint": True}}, {"name": "drop"}, {"name": "wipe"}]
    tools = load_servers(tmp_path, {"crm": plain(excludeTools=["wipe"])})
    kept = [tool for name, tool in tools.items() if name not in left_out]
    model = ScriptedModel([f"answer(count({steps(('list', later), ('wait', 0.05))}))", "answer(rows())", *["No."] * 3])
    agent = create_agent(model, kept, **options)
    agent.invoke(REQUEST)
    out = agent.invoke(REQUEST)
    offered = list(out["run"]["tools"])
    assert [name for name in offered if name in ("rows", "drop", "wipe")] == usable
    assert calls(out) == [("rows", "ok")] * bool(usable)
    assert "count" not in offered


def test_a_faulty_tool_that_is_forbidden_is_not_mentioned(tmp_path, recwarn):
    listed = [{"name": "fine"}, {"name": "bad", "description": 1}]
    load_servers(tmp_path, {"crm": plain(f"tools={json.dumps(listed)}", tools=["fine"])})
    assert not [one for one in recwarn if one.category is ToolWarning]
