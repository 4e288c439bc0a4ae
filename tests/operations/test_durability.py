import asyncio
import signal
import subprocess
import sys
from uuid import uuid4

import pytest
from langgraph.checkpoint.postgres import PostgresSaver
from langgraph.checkpoint.postgres.aio import AsyncPostgresSaver
from langgraph.types import Command

from benchmarks import services
from benchmarks.kills import faults_in, kill_and_resume
from tests.helpers import ROOT, agent_for, request, require, tool

APPROVE = Command(resume={"decisions": [{"type": "approve"}]})
pytestmark = pytest.mark.xdist_group("durability")


@pytest.mark.parametrize("seed", range(8))
def test_a_killed_run_repeats_and_loses_nothing(seed):
    assert faults_in(kill_and_resume(seed)) == []


def test_the_check_notices_a_repeated_call():
    events = kill_and_resume(0)
    write = next(event for event in events if event.get("key") == "b")
    assert "b may change things, and was repeated" in faults_in([write, *events])


class Crash(BaseException):
    pass


@pytest.fixture(scope="module")
def database():
    require(services.postgres_folder(), "Postgres")
    with services.postgres() as url:
        with PostgresSaver.from_conn_string(url) as saver:
            saver.setup()
        yield url


@pytest.fixture
def job():
    """An agent on a given saver, whose second call brings the run down once. Its results hold a NUL."""
    calls = []

    def fetch(key: str) -> str:
        calls.append(key)
        if calls == ["a", "a\0"]:
            raise Crash
        return f"{key}\0"

    def pay(to: str) -> int:
        calls.append("pay")
        return 2**70

    def build(saver):
        plan = 'a = fetch("a")\nb = fetch(a)\nanswer(pay(b))'
        return agent_for([plan], [tool(fetch, "read"), tool(pay)], "llmcompiler", {"pay": True}, saver)[0]

    return build, calls, {"configurable": {"thread_id": uuid4()}}


def test_postgres_resumes_a_crash_and_an_approval_and_forgets_a_thread(database, job):
    build, calls, config = job
    with PostgresSaver.from_conn_string(database) as saver:
        with pytest.raises((Crash, BaseExceptionGroup)):
            build(saver).invoke(request(), config)
        assert build(saver).invoke(None, config)["run"]["status"] == "paused"
        assert build(saver).invoke(APPROVE, config)["run"]["answer"] == str(2**70)
        assert calls == ["a", "a\0", "a\0", "pay"]
        saver.delete_thread(thread := str(config["configurable"]["thread_id"]))
        for table in ("checkpoints", "checkpoint_blobs", "checkpoint_writes"):
            assert not saver.conn.execute(f"SELECT 1 FROM {table} WHERE thread_id = %s", [thread]).fetchall()


def test_async_postgres_resumes_a_crash_and_an_approval(database, job):
    build, calls, config = job

    async def run():
        async with AsyncPostgresSaver.from_conn_string(database) as saver:
            with pytest.raises((Crash, BaseExceptionGroup)):
                await build(saver).ainvoke(request(), config)
            await build(saver).ainvoke(None, config)
            return (await build(saver).ainvoke(APPROVE, config))["run"]

    assert (asyncio.run(run())["answer"], calls) == (str(2**70), ["a", "a\0", "a\0", "pay"])


def test_ctrl_c_stops_a_sync_run_whose_tool_never_returns():
    script = """
import threading
from tests.helpers import ask
def hang() -> None:
    "Hang."
    print("hanging", flush=True)
    threading.Event().wait()
try:
    ask(["hang()"], [hang], tool_timeout=3600)
except KeyboardInterrupt:
    print("stopped")
"""
    process = subprocess.Popen([sys.executable, "-c", script], cwd=ROOT, stdout=subprocess.PIPE, text=True)
    try:
        assert process.stdout.readline() == "hanging\n"
        process.send_signal(signal.SIGINT)
        assert process.communicate(timeout=30)[0] == "stopped\n"
    finally:
        process.kill()
