import json
import os
import pty
import signal
import subprocess
import sys
from pathlib import Path

import pytest

from tests.sources.helpers import eventually

PAYING = 'a = price("Mug")\nb = pay(a)\n'
COMMAND = [sys.executable, "-m", "planfold.cli", "run", "Go on"]


@pytest.mark.parametrize(("decision", "paid"), [("--yes", ["pay 3"]), ("--reject", [])])
def test_without_a_terminal_a_write_pauses_the_run(shop, cli, openai, monkeypatch, decision, paid):
    openai.replies = [PAYING, "Done."]
    code, _, err = cli("run", "Buy a Mug")
    assert (code, "amount = 3" in err, "planfold resume" in err, shop()) == (1, True, True, ["price Mug"])
    monkeypatch.chdir("/")
    assert cli("resume", decision)[:2] == (0, "Done.\n")
    assert shop() == ["price Mug", *paid]
    assert cli("resume")[0] == 2


def test_approving_covers_only_the_calls_that_were_shown(shop, cli, openai):
    openai.replies = ["a = pay(1)\nb = pay(len(a))"]
    assert "--approve" in cli("run", "Pay twice")[2]
    code, _, err = cli("resume", "--approve")
    assert (code, "amount = 6" in err, shop()) == (1, True, ["pay 1"])


def test_a_run_is_not_resumed_against_other_servers(shop, cli, openai):
    openai.replies, staging = ["answer(pay(1))"], 'apis={"shop.json": {"base_url": "http://127.0.0.1:1"}}'
    cli("run", "Pay", "-s", staging)
    assert (cli("resume", "--approve")[0], shop()) == (2, [])
    assert (cli("resume", "--approve", "-s", staging)[0], shop()) == (0, ["pay 1"])


def test_yes_does_not_ask(shop, cli, openai):
    openai.replies = [PAYING, "Done."]
    assert (cli("run", "Buy a Mug", "--yes")[0], shop()[-1]) == (0, "pay 3")


@pytest.mark.parametrize(("typed", "paid"), [("y\n", ["pay 3"]), ("n\n", []), ("e\nlots\n7\n", ["pay 7"])])
def test_a_terminal_is_asked(shop, openai, typed, paid):
    openai.replies = [PAYING, "Done."]
    keyboard, terminal = pty.openpty()
    os.write(keyboard, typed.encode())
    done = subprocess.run(
        COMMAND, stdin=terminal, stderr=terminal, stdout=subprocess.PIPE, env=os.environ | {"NO_COLOR": "1"}
    )
    assert b"Run it?" in os.read(keyboard, 10_000)
    assert (done.stdout, shop()) == (b"Done.\n", ["price Mug", *paid])


@pytest.mark.parametrize(("stop", "code"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_a_stopped_run_goes_on_where_it_was(shop, cli, openai, stop, code):
    openai.replies = lambda prompt: 'a = price("Mug")\nb = linger() if a else ""\nanswer(b)'
    process = subprocess.Popen(COMMAND, stderr=subprocess.PIPE, text=True)
    eventually(lambda: "linger" in shop())
    assert "in use by another process" in cli("resume")[2]
    process.send_signal(stop)
    assert "Traceback" not in process.communicate()[1]
    assert process.returncode == code
    Path("go").touch()
    assert cli("resume")[:2] == (0, "went\n")
    assert shop().count("price Mug") == 1


def test_a_deleted_run_leaves_nothing(shop, cli, openai):
    def stored():
        return b"".join(file.read_bytes() for file in Path(os.environ["PLANFOLD_DATA_DIR"]).iterdir())

    openai.replies = ['answer(price("Quokka"))', 'answer(price("Mug"))']
    cli("run", "Quokka?")
    cli("run", "Mug?")
    kept, doomed = json.loads(cli("runs", "--json")[1])
    assert b"Quokka" in stored()
    assert cli("runs", "--delete", doomed["id"])[0] == 0
    assert b"Quokka" not in stored()
    assert json.loads(cli("runs", "--json")[1]) == [kept]
