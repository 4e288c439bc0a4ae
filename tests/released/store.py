"""Stores one of each thing that users keep, with whichever Planfold is installed.

With a release installed, from the checkout: python -m tests.released.store tests/released/vN
"""

import json
import os
import shutil
import sqlite3
import sys
import tempfile
from contextlib import closing
from multiprocessing import get_context
from pathlib import Path

from langchain.agents.middleware import HumanInTheLoopMiddleware
from langchain_core.messages import AIMessageChunk
from langchain_core.outputs import ChatGenerationChunk
from langgraph.checkpoint.sqlite import SqliteSaver
from langgraph.store.sqlite import SqliteStore

from planfold.cli.main import main
from planfold.configs import Settings
from planfold.graphs import create_agent, save_plan
from planfold.models import ScriptedModel
from planfold.retrieval import ToolIndex
from tests.openai_server import OpenAIServer
from tests.released import shop
from tests.retrieval.helpers import Counting, office
from tests.sources.helpers import serving

TOOLS = [shop.price, shop.reserve, shop.pay, shop.courier, shop.get_stock]
PLANS = {
    "finished": 'mug = price("mug")\nanswer(mug["euros"])',
    "paused": 'held = reserve("mug")\ncosts = [price(i)["euros"] for i in ["mug", "teapot"]]\n'
    "paid = [pay(c) for c in costs]\nanswer([held, paid])",
    "killed": 'held = reserve("urn")\ncost = price("urn")\nby = courier(cost["item"])\nanswer([held, by])',
    "undeclared": 'held = reserve("mug")\nleft = get_stock("mug")["left"]\ncost = price("mug")["euros"]\n'
    "answer([left, pay(cost)])",
    "text": 'stock = get_stock("urn")\nanswer(stock["left"])',
}
NATIVE = [
    {"name": "reserve", "args": {"item": "mug"}, "id": "first"},
    {"name": "pay", "args": {"amount": 3}, "id": "second"},
]


class Calling(ScriptedModel):
    """Replies with native tool calls."""

    def _stream(self, *args, **named):
        yield ChatGenerationChunk(message=AIMessageChunk("", tool_calls=NATIVE))


def model_for(replies):
    return Calling([]) if replies == (NATIVE,) else ScriptedModel(replies)


def on_thread(thread, given, *replies):
    with SqliteSaver.from_conn_string("threads.sqlite") as saver:
        model = model_for(replies)
        agent = create_agent(model, TOOLS, interrupt_on={"pay": True}, checkpointer=saver)
        return agent.invoke(given, {"configurable": {"thread_id": thread}}) | {"prompts": model.prompts}


def beside_middleware(thread, given, *replies):
    with SqliteSaver.from_conn_string("threads.sqlite") as saver:
        guard = HumanInTheLoopMiddleware({"pay": True})
        agent = create_agent(model_for(replies), TOOLS, middleware=[guard], checkpointer=saver)
        return agent.invoke(given, {"configurable": {"thread_id": thread}})


def with_plan_cache(request, *replies):
    with SqliteStore.from_conn_string("plans.sqlite") as store:
        store.setup()
        agent = create_agent(ScriptedModel(replies), TOOLS, settings=Settings(plan_cache=True), store=store)
        return agent.invoke({"messages": [("user", request)]}, {"configurable": {"plan_cache_scope": "shop"}})["run"]


def _store_threads():
    asked = {"messages": [("user", "What does the mug cost?")]}
    finished = on_thread("finished", asked, PLANS["finished"])["run"]
    Path("record.json").write_text(json.dumps(finished, indent=1))
    save_plan(finished, "job.plan")
    on_thread("paused", {"messages": [("user", "Buy both")]}, PLANS["paused"])
    buy = {"messages": [("user", "Buy it")]}
    on_thread("undeclared", buy, PLANS["undeclared"])
    on_thread("text", asked, PLANS["text"])
    on_thread("native", buy, NATIVE)
    beside_middleware("middleware finished", asked, PLANS["finished"])
    beside_middleware("middleware paused", buy, PLANS["paused"])
    beside_middleware("middleware native", buy, NATIVE)
    Path("die").touch()
    for run, thread in ((on_thread, "killed"), (beside_middleware, "middleware killed")):
        arguments = (thread, {"messages": [("user", "Send the urn")]}, PLANS["killed"])
        victim = get_context("spawn").Process(target=run, args=arguments)
        victim.start()
        victim.join()
    Path("die").unlink()


def _store_history():
    shutil.copy(shop.__file__, "shop.py")
    Path("planfold.toml").write_text('version = 1\nmodel = "openai:any"\ntools = ["shop.py"]\nmax_replans = 1\n')
    server = OpenAIServer()
    server.replies = [PLANS["finished"], 'cost = price("teapot")\nanswer(pay(cost["euros"]))']
    with serving(server.app) as url:
        os.environ |= {"OPENAI_BASE_URL": f"{url}/v1", "PLANFOLD_DATA_DIR": ".", "PLANFOLD_CACHE_DIR": "cache"}
        main(["run", "What does the mug cost?"])
        main(["run", "Buy the teapot"])
    with closing(sqlite3.connect("runs.sqlite", isolation_level=None)) as database:
        database.execute("UPDATE runs SET command = json_set(command, '$.folder', '.')")


def _store_every_setting(path):
    plain = {name: value for name, value in Settings().model_dump(mode="json").items() if value not in (None, {})}
    path.write_text("".join(f"{name} = {json.dumps(value)}\n" for name, value in plain.items()))


def store(target):
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        _store_threads()
        _store_history()
        with_plan_cache("Price of Mug?", 'answer(price("Mug")["euros"])')
        ToolIndex(office(), ScriptedModel(lambda prompt: "Do it for me"), Counting(), path=".")
        for name in ("record.json", "job.plan", "planfold.toml"):
            shutil.copy(name, target)
        _store_every_setting(target / "every-setting.toml")
        for path in Path().glob("*.sqlite"):
            with closing(sqlite3.connect(path)) as database:
                database.execute("VACUUM INTO ?", [str(target / path.name)])


if __name__ == "__main__":
    store(Path(sys.argv[1]).absolute())
