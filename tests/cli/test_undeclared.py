"""On the command line, a tool that declares no effect is a write."""

from pathlib import Path

import pytest

from planfold.cli import asking


@pytest.fixture(autouse=True)
def undeclared(shop):
    tools = Path("tools.py")
    tools.write_text(tools.read_text().replace("price.metadata = ", ""))


def test_its_pause_names_the_line_that_declares_a_read(shop, cli, openai):
    openai.replies = ['answer(price("mug"))']
    code, _, said = cli("run", "Price?")
    assert (code, shop()) == (1, [])
    assert 'price.metadata = {"effect": "read"}' in said


def test_always_spares_later_questions_about_that_tool_alone(shop, cli, openai, monkeypatch):
    openai.replies = ['a = price("mug")\nb = price("x" * a + "y")\nanswer(pay(b))', "Not paid."]
    typed = iter(["a", "n"])
    monkeypatch.setattr(asking, "can_ask", lambda: True)
    monkeypatch.setattr("builtins.input", lambda: next(typed))
    assert "[a]lways, for this tool" in cli("run", "Buy")[2]
    assert shop() == ["price mug", "price xxxy"]


def test_check_lists_it_among_the_writes(cli):
    Path("job.plan").write_text('answer(price("mug"))')
    assert "Writes: price." in cli("check", "job.plan")[1]
