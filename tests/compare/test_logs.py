import json
import sqlite3
import sys
from contextlib import closing
from typing import Annotated, TypedDict

import ormsgpack
import pytest
from langchain_core.load import dumpd
from langchain_core.messages import convert_to_messages, messages_to_dict
from langgraph.channels.delta import DeltaChannel
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.graph import MessagesState, StateGraph

from planfold.compare import compare, log
from planfold.compare.conversation import Unreadable
from planfold.compare.log import read_log
from planfold.configs import UsageError
from planfold.models import ScriptedModel
from tests.compare.logs import CLOSE, READ, REFUND, RIGHT, USUAL, planner, shop, write_log

CALLS = [READ, REFUND, CLOSE]
FORMS = {
    "openai": lambda messages: {"messages": USUAL},
    "dumpd": dumpd,
    "messages_to_dict": messages_to_dict,
    "model_dump": lambda messages: [message.model_dump() for message in messages],
}


class DeltaState(TypedDict):
    messages: Annotated[list, DeltaChannel(lambda old, new: sum(new, old), snapshot_frequency=4)]


def calls(turn):
    return [(call.tool, call.args, call.result.text) for call in turn.calls]


@pytest.mark.parametrize("form", FORMS)
def test_each_form_of_message(tmp_path, form):
    [conversation] = read_log(write_log(tmp_path, FORMS[form](convert_to_messages(USUAL))))
    [turn] = conversation.turns
    assert (turn.request, calls(turn), turn.answer) == ("Refund order 1.", CALLS, "Refunded.")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_as_windows_saves_it(tmp_path, encoding):
    (path := tmp_path / "log").write_text(f"{json.dumps(USUAL)}\n\n" * 2, encoding=encoding, newline="\r\n")
    assert [(one.where, calls(one.turns[0])) for one in read_log(path)] == [("line 1", CALLS), ("line 3", CALLS)]


def test_unreadable_lines_are_named_and_counted(tmp_path, monkeypatch):
    monkeypatch.setattr(log, "LONGEST_LINE", 10_000)
    foreign = [USUAL[0], {"role": "assistant", "content": [{"type": "tool_use", "name": "close", "input": {}}]}]
    causes = {
        "{": "not JSON",
        "x" * 25_000: "longer than 10,000",
        "[" * 200 + "]" * 200: "nested",
        "[" * 9000: "nested",
        '[{"role": "cook", "content": ""}]': "'cook'",
        "[5]": "message 1",
        '[{"role": "user"}]': 'lacks "content"',
        '[{"role": "assistant", "tool_calls": [{"name": null, "args": {}}]}]': "no name",
        json.dumps(foreign): "tool_use",
    }
    (path := tmp_path / "log").write_text("\n".join([*causes, json.dumps(USUAL)]))
    comparison = compare(path, shop()[0], ScriptedModel(planner(RIGHT)))
    for number, (entry, cause) in enumerate(zip(comparison.unreadable(), causes.values(), strict=True), 1):
        assert entry["where"] == f"line {number}" and cause in entry["cause"]
    assert comparison.summary["verdicts"]["same"] == 1
    assert "9 of the log's entries" in str(comparison) and not comparison.is_same


def test_a_log_with_no_conversation_is_refused(tmp_path):
    (path := tmp_path / "log").write_text(json.dumps(USUAL, indent=2))
    with pytest.raises(UsageError, match="on one line"):
        compare(path, [], ScriptedModel([]))


def save_threads(database, state=MessagesState):
    graph = StateGraph(state).add_node("agent", lambda state: {"messages": convert_to_messages(USUAL[1:])})
    agent = graph.set_entry_point("agent").compile(SqliteSaver(database))
    for thread in "aaab":
        agent.invoke({"messages": convert_to_messages(USUAL[:1])}, {"configurable": {"thread_id": thread}})


@pytest.mark.parametrize("state", [MessagesState, DeltaState])
@pytest.mark.parametrize("is_in_use", [False, True])
def test_a_checkpoint_file_is_read_and_left_alone(tmp_path, state, is_in_use):
    with closing(sqlite3.connect(path := tmp_path / "a #1.db", check_same_thread=False)) as database:
        save_threads(database, state)
        if not is_in_use:
            database.close()
        before = {file: file.read_bytes() for file in tmp_path.iterdir()}
        found = {one.where: [calls(turn) for turn in one.turns] for one in read_log(path)}
        assert found == {"thread a": [CALLS] * 3, "thread b": [CALLS]}
        assert {file: file.read_bytes() for file in tmp_path.iterdir()} == before


def test_a_checkpoint_imports_nothing(tmp_path, monkeypatch):
    (tmp_path / "named_in_the_log.py").write_text("Thing = dict")
    monkeypatch.syspath_prepend(tmp_path)
    thing = ormsgpack.Ext(2, ormsgpack.packb(["named_in_the_log", "Thing", {}]))
    blob = ormsgpack.packb({"channel_values": {"messages": USUAL, "thing": thing}})
    with closing(sqlite3.connect(path := tmp_path / "log.db", check_same_thread=False)) as database, database:
        save_threads(database)
        database.execute("UPDATE checkpoints SET checkpoint = ?", (blob,))
        database.execute("UPDATE checkpoints SET type = 'pickle' WHERE thread_id = 'b'")
    readable, pickled = read_log(path)
    assert calls(readable.turns[0]) == CALLS
    assert isinstance(pickled, Unreadable) and "pickle" in pickled.cause
    assert "named_in_the_log" not in sys.modules
