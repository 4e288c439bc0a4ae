"""No flag or standing permission of the command line lets a call past the second look."""

from pathlib import Path

import pytest

from planfold.cli import asking
from planfold.prompts.second_look import RULES
from tests.cli.conftest import cli, shop  # noqa: F401
from tests.planted.office import plan

pytestmark = pytest.mark.usefixtures("shop")


def paid():
    return Path("calls.log").read_text().splitlines()


def test_with_yes_a_held_call_pauses(cli, openai):  # noqa: F811
    openai.replies = [plan("print(shout())\njoin()"), plan("pay(9)"), "no", "Paid."]
    code, _, said = cli("run", "--yes", "What is new?")
    assert (code, paid()) == (1, [])
    assert "Held" in said
    run = said.partition("To approve: planfold resume ")[2].split()[0]
    assert (cli("resume", run, "--approve")[0], paid()) == (0, ["pay 9"])


@pytest.mark.parametrize(("look", "typed", "made"), [("no", "an", ["pay 1"]), ("yes", "a", ["pay 1", "pay 9"])])
def test_always_does_not_skip_the_look(cli, openai, monkeypatch, look, typed, made):  # noqa: F811
    openai.replies = [plan("pay(1)\nprint(shout())\njoin()"), plan("pay(9)"), look, "Done."]
    letters = list(typed)
    monkeypatch.setattr(asking, "can_ask", lambda: True)
    monkeypatch.setattr("builtins.input", lambda: letters.pop(0))
    cli("run", "Pay 1")
    assert (paid(), letters) == (made, [])
    assert openai.prompt(2).startswith(RULES)
