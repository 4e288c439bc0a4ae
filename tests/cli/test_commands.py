import io
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.helpers import ROOT, planfold
from tests.openai_server import Refusal
from tests.sources.helpers import refusing

PLAN = 'a = price("Mug")\nb = price("Teapot")\n'


def test_the_answer_goes_to_stdout_and_progress_to_stderr(shop, openai):
    openai.replies = [PLAN, "Nine."]
    done = planfold("run", "Mug and Teapot?")
    assert (done.returncode, done.stdout) == (0, "Nine.\n")
    assert 'a = price("Mug")' in done.stderr
    assert "2 model calls, 2 tool calls, 200 tokens in (80 cached), 20 out, cost unknown" in done.stderr


def test_json_holds_the_answer_and_the_record(shop, cli, openai):
    openai.replies = [PLAN, "Nine."]
    printed = json.loads(cli("run", "Mug and Teapot?", "--json", "--strategy", "rewoo")[1])
    assert (printed["answer"], printed["run"]["strategy"]) == ("Nine.", "rewoo")
    assert [task["result"] for task in printed["run"]["tasks"]] == [3, 6]


def test_help_imports_nothing_heavy():
    script = "import sys, planfold.cli.main; print({'pydantic', 'langchain_core', 'rich'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", script], text=True) == "set()\n"


@pytest.mark.parametrize(
    "command", [["tools"], ["tools", "--json", "-t", "builtin"], ["check", "job.plan"]], ids=" ".join
)
def test_listing_and_checking_import_no_graph_model_or_index(shop, command):
    Path("job.plan").write_text("cost = price('mug')")
    script = "import sys; from planfold.cli.main import main; assert main() == 0; print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script, *command], text=True).splitlines()[-1].split()
    assert "planfold.tools.core.catalogue" in modules
    heavy = {"numpy", "faiss", "langgraph", "langchain", "langchain_core.language_models.chat_models", "mcp"}
    assert not heavy & set(modules)


def test_control_characters_do_nothing(shop, cli, openai):
    openai.replies = ["a = shout()\nb = price(a)\nanswer(a)"]
    _, out, err = cli("run", "Shout")
    assert "\\x1b[2J" in out
    assert not {"\x1b", "\x07"} & set(out + err)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ([" "], "The request is empty"),
        (["Hi", "-m", "gpt"], "Unknown model 'gpt'"),
        (["Hi", "-m", "local:./none.gguf"], "There is no model file"),
        (["Hi", "-t", "broken.py"], "no_such_module"),
        (["Hi", "-t", "tool.py"], "tools.py"),
        (["Hi", "-s", "max_replan=1"], "Did you mean 'max_replans'"),
        (["Hi", "--report", "none/run.html"], "does not exist"),
    ],
)
def test_bad_usage_gives_one_message(shop, cli, arguments, words):
    Path("broken.py").write_text("import no_such_module")
    code, out, err = cli("run", *arguments)
    assert (code, out, err.count("planfold: ")) == (2, "", 1)
    assert words in err


def test_a_missing_key_is_named(shop, cli, monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    code, _, err = cli("run", "Hi")
    assert (code, "OPENAI_API_KEY is not set" in err) == (2, True)


def test_an_unreachable_server_is_named(shop, cli, monkeypatch):
    with refusing() as url:
        monkeypatch.setenv("OPENAI_BASE_URL", url)
        code, _, err = cli("run", "Hi")
    assert (code, url.removeprefix("http://") in err) == (1, True)


def test_a_refused_key_is_not_shown(shop, cli, openai, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-very-secret")
    openai.replies = [Refusal(401, "Bad key sk-very-secret")]
    code, _, err = cli("run", "Hi")
    assert (code, "Check the API key" in err, "very-secret" in err) == (1, True, False)


def test_plan_calls_nothing(shop, cli, openai):
    openai.replies = [PLAN]
    assert cli("plan", "Mug and Teapot?")[:2] == (0, PLAN)
    assert shop() == []


def test_check_gives_the_line_and_the_nearest_name(shop, cli):
    Path("good.plan").write_text("a = price('Mug')\npay(a)")
    Path("bad.plan").write_text("a = price('Mug')\npey(a)")
    assert cli("check", "good.plan")[:2] == (0, "good.plan: OK, 2 steps. Writes: pay.\n")
    code, _, err = cli("check", "bad.plan")
    assert (code, "line 2" in err, "'pay'" in err, shop()) == (1, True, True, [])


def test_a_saved_plan_runs_with_new_values_and_no_model(shop, cli, openai):
    openai.replies = ['a = price(item="Mug")\nanswer(a * 2)']
    cli("run", "Twice the price of Mug", "--save", "job.plan")
    assert cli("exec", "job.plan", "--set", "item=Teapot")[:2] == (0, "12\n")
    assert len(openai.requests) == 1


def test_tools_lists_ranks_and_scores(shop, cli):
    assert cli("tools")[1].splitlines()[1].split() == ["pay", "write", "Pay."]
    assert cli("tools", "how much does it cost", "-k", "1")[1].startswith(" 1. price (read)\n")
    Path("q.jsonl").write_text('{"query": "price", "tools": ["price"]}\n{"query": "price", "tools": ["pay"]}\n')
    scores = json.loads(cli("tools", "--eval", "q.jsonl", "-k", "1", "--json")[1])
    assert (scores["ndcg"], scores["misses"][0]["missed"]) == (0.5, ["pay"])


def test_index_pays_for_examples_once(shop, cli, openai):
    openai.replies = lambda prompt: "\n".join(f"request {letter}" for letter in "abcdefghij")
    assert "4 tools, 4 with example requests" in cli("index")[1]
    assert (cli("index")[0], len(openai.requests)) == (0, 4)


def test_a_large_catalogue_is_told_of_examples_once(shop, cli):
    Path("many.json").write_text(json.dumps([{"name": f"t{n}", "description": f"Job {n}"} for n in range(100)]))
    assert ["planfold index" in cli("tools", "job", "-t", "many.json")[2] for _ in range(2)] == [True, False]
    assert "file of descriptions" in cli("run", "job", "-t", "many.json")[2]


def test_the_advice_on_examples_has_the_price_of_a_hosted_model(shop, cli, openai):
    tools = (f'def job_{n}() -> int:\n    """Do job {n}."""\n    return {n}\n' for n in range(200))
    Path("many.py").write_text("@tool\n".join(["from langchain_core.tools import tool\n", *tools]))
    openai.replies = lambda prompt: "Hello."
    first, second = (cli("run", "Hello", "-t", "many.py", "-m", "openai:gpt-4o")[2] for _ in range(2))
    [(tokens, dollars)] = re.findall(r"about ([\d,]+) tokens, or \$([\d.]+)", " ".join(first.split()))
    assert 60_000 < int(tokens.replace(",", "")) < 100_000
    assert 0.4 < float(dollars) < 0.6  # 40,000 tokens out at $10 a million, and as many in at $2.50.
    assert "planfold index" not in second


def test_chat_uses_earlier_results_by_name(shop, cli, openai, monkeypatch):
    openai.replies = ['mug = price("Mug")\nanswer(mug)', "answer(mug * 4)", "You are welcome."]
    monkeypatch.setattr("sys.stdin", io.StringIO("Mug?\n\nAnd four?\nThanks\n"))
    assert cli("chat")[:2] == (0, "3\n12\nYou are welcome.\n")
    assert shop() == ["price Mug"]


def test_main_py_answers(shop, openai):
    openai.replies = [PLAN, "Nine."]
    assert subprocess.check_output([sys.executable, ROOT / "main.py", "Mug?"], text=True) == "Nine.\n"
