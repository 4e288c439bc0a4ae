"""Writes happen once, whatever comes between: a repair, a pause, a replan or a new message."""

import asyncio

import pytest
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.types import Command

from planfold.configs import PlanfoldError, UsageError
from planfold.graphs import save_plan
from tests.helpers import agent_for, ask, execute, request, tool

CONFIG = {"configurable": {"thread_id": "1"}}
ADD = 'b = balance("a")\nr = set_balance("a", b + 10)\n'


class Bank:
    def __init__(self, read_effect="read"):
        self.writes = [100]

        def balance(name: str) -> int:
            return self.writes[-1]

        def set_balance(name: str, amount: int) -> dict:
            self.writes.append(amount)
            return {"now": amount}

        async def who() -> str:
            await asyncio.sleep(0.05)
            return "a"

        def mail(text: str) -> str:
            return text

        def charge(amount: int) -> None:
            self.writes.append(amount)
            raise ValueError("declined")

        self.tools = [
            tool(balance, read_effect),
            tool(who, "read"),
            *(tool(f, "write") for f in (set_balance, mail, charge)),
        ]

    def gated(self, *replies):
        return agent_for(list(replies), self.tools, interrupt_on={"mail": True}, checkpointer=InMemorySaver())


def test_a_repair_does_not_add_twice_and_a_read_after_the_write_is_fresh():
    bank = Bank()
    run = ask([ADD + 'answer(r["new"])', ADD + 'c = balance("a")\nanswer([r["now"], c])'], bank.tools)
    assert (run["answer"], bank.writes) == ("[110, 110]", [100, 110])


def test_a_repair_does_not_repeat_a_failed_write_and_the_run_has_failed():
    bank, start = Bank(), 'r = set_balance("a", 1)\nc = charge(5)\n'
    run = ask([start + 'x = r["new"]', start + 'x = r["now"]', "It was declined."], bank.tools)
    assert (run["status"], bank.writes) == ("failed", [100, 1, 5])


def test_a_read_is_not_made_again_after_a_pause():
    bank = Bank()
    agent, _ = bank.gated("w = who()\nx = balance(w)\n" + ADD + "answer(mail(str(r['now'])))")
    agent.invoke(request(), CONFIG)
    run = agent.invoke(Command(resume={"decisions": [{"type": "approve"}]}), CONFIG)["run"]
    assert (run["answer"], bank.writes) == ("110", [100, 110])


@pytest.mark.parametrize("effect", ["read", None])
def test_a_replan_reads_again(effect):
    assert ask([ADD, "Replan: check", 'answer(balance("a"))'], Bank(effect).tools)["answer"] == "110"


def test_a_new_message_on_a_paused_thread_is_told_what_was_done():
    agent, model = Bank().gated(ADD + 'mail("Ann")', "All right.")
    agent.invoke(request(), CONFIG)
    agent.invoke(request("Mail Bob, not Ann"), CONFIG)
    assert 'set_balance <data>{"name": "a", "amount": 110}</data>: <data>' in model.prompts[1]


def test_a_refused_saved_plan_does_not_stay_on_the_thread():
    agent, _ = Bank().gated("Hello.")
    with pytest.raises(PlanfoldError, match="has changed"):
        agent.invoke({"messages": [], "saved_plan": '+++\n[tools]\nwho = "other"\n+++\nwho()'}, CONFIG)
    assert agent.invoke(request("Hi"), CONFIG)["run"]["answer"] == "Hello."


@pytest.mark.filterwarnings("ignore:This run was replanned")
def test_a_plan_that_would_write_otherwise_is_not_saved(tmp_path):
    mended = ask(
        ['m = mail("hi")\nraise ValueError("No")', "Replan: who", 'm = mail("hi")\nanswer(who())'], Bank().tools
    )
    agent, _ = Bank().gated('answer(mail("hi"))')
    agent.invoke(request(), CONFIG)
    edit = {"type": "edit", "edited_action": {"name": "mail", "args": {"text": "ho"}}}
    for run in (mended, agent.invoke(Command(resume={"decisions": [edit]}), CONFIG)["run"]):
        with pytest.raises(UsageError, match="would not repeat the run"):
            save_plan(run, tmp_path / "job.plan")


def test_results_without_a_model_are_all_shown():
    answer = execute("\n".join(f'r{n} = mail("m{n}")' for n in range(25)), Bank().tools)["answer"]
    assert len(answer.splitlines()) == 25


def test_a_secret_in_a_request_reaches_no_prompt_or_record(monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "hunter2hunter2")
    agent, model = Bank().gated("Noted.", "Yes.")
    runs = [agent.invoke(request(text), CONFIG)["run"] for text in ("Mine is hunter2hunter2", "Got it?")]
    assert "hunter2" not in str([runs, model.prompts])
