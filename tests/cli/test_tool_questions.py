import asyncio
import json
import os
import pty
import subprocess
import sys
from pathlib import Path

import pytest
from mcp import Client

from planfold.cli.serve import make_server
from planfold.configs import Settings
from planfold.retrieval import ToolIndex
from planfold.tools import load_tools

ASKING = """
from langchain.tools import ToolRuntime
from langchain_core.messages import AIMessage, ToolMessage
from langgraph.types import Command, interrupt
from planfold.graphs import create_agent
from planfold.models import ScriptedModel

@tool
def get_reply(question: str | dict) -> str:
    "Ask the user."
    return repr(interrupt(question))

@tool
def get_count() -> int:
    "Ask the user for a number."
    return interrupt("How many?", response_schema=int)

@tool
def delegate() -> str:
    "Have a clerk pay."
    clerk = create_agent(ScriptedModel(["answer(pay(9))"]), [pay], interrupt_on={"pay": True})
    return clerk.invoke({"messages": [("user", "Pay")]})["messages"][-1].text

@tool
def jot(text: str, runtime: ToolRuntime) -> Command:
    "Keep a note."
    return Command(update={"messages": [ToolMessage("kept", tool_call_id=runtime.tool_call_id), AIMessage(text)]})

get_reply.metadata = get_count.metadata = {"effect": "read"}
"""


@pytest.fixture(autouse=True)
def asking_tools(shop):
    with Path("tools.py").open("a") as file:
        file.write(ASKING)


@pytest.mark.parametrize(("typed", "got"), [("007", "'007'"), ("30", "'30'"), ("", "''"), ("json:false", "False")])
def test_without_a_terminal_a_question_pauses_the_run(shop, cli, openai, typed, got):
    openai.replies = ['a = price("Mug")\nanswer(get_reply("Which\\x1b one?"))']
    code, _, err = cli("run", "Ask", "--yes")
    assert (code, "A tool asks: Which\\x1b one?" in err, "--answer TEXT" in err, "--approve" in err) == (
        1,
        True,
        True,
        False,
    )
    assert json.loads(cli("runs", "--json")[1])[0]["status"] == "paused"
    code, _, err = cli("resume", "--yes")
    assert (code, "A tool asks" in err) == (1, True)
    assert cli("resume", "--answer", typed)[:2] == (0, f"{got}\n")
    assert shop() == ["price Mug"]


def test_a_faulty_answer_leaves_only_its_own_question_open(cli, openai):
    openai.replies = ['a = get_reply({"action_requests": 1})\nb = get_count()\nanswer(f"{a} {b + 1}")']
    err = cli("run", "Ask")[2]
    assert err.index('asks: {"action_requests": 1}') < err.index("asks: How many?")
    assert cli("resume", "--answer=1", "--answer=2", "--answer=3")[0] == 2
    assert cli("resume", "--answer", "json:{")[0] == 2
    assert "asks: {" not in cli("resume", "--answer=red")[2]
    code, _, err = cli("resume", "--answer=lots")
    assert (code, "not of type 'integer'" in err, err.count("A tool asks")) == (1, True, 1)
    assert cli("resume", "--answer=4")[:2] == (0, "'red' 5\n")


def test_an_answer_approves_nothing(shop, cli, openai):
    openai.replies = ["answer(pay(get_count()))"]
    cli("run", "Pay")
    assert "amount = 4" in cli("resume", "--answer=4")[2]
    assert (cli("resume", "--answer=yes")[0], shop()) == (2, [])
    assert (cli("resume", "--approve")[0], shop()) == (0, ["pay 4"])


def test_a_subagents_gate_is_an_approval(shop, cli, openai):
    openai.replies = ["answer(delegate())"]
    assert ("amount = 9" in cli("run", "Pay", "--yes")[2], shop()) == (True, [])
    assert (cli("resume", "--approve", "--yes")[:2], shop()) == ((0, "paid 9\n"), ["pay 9"])


def test_a_terminal_is_asked_until_the_answer_fits(shop, openai):
    openai.replies = ["answer(pay(get_count()))"]
    keyboard, terminal = pty.openpty()
    os.write(keyboard, b"json:{\nlots\n7\ny\n")
    command, plain = [sys.executable, "-m", "planfold.cli", "run", "Pay"], os.environ | {"NO_COLOR": "1"}
    done = subprocess.run(command, stdin=terminal, stderr=terminal, stdout=subprocess.PIPE, env=plain)
    assert (done.stdout, shop()) == (b"paid 7\n", ["pay 7"])


def test_tools_that_return_commands_run(cli, openai):
    openai.replies = ['jot("a")\njot("b")\nanswer(pay(1))']
    cli("run", "Note")
    assert cli("resume", "--approve")[:2] == (0, "paid 1\n")


def test_a_served_plan_cannot_ask():
    async def call():
        async with Client(make_server(ToolIndex(load_tools("tools.py")), Settings(), allow_writes=False)) as client:
            return await client.call_tool("run_plan", {"plan": "join(get_count())"})

    result = asyncio.run(call())
    assert (result.is_error, "How many?" in result.content[0].text) == (True, True)
