import sys
from pathlib import Path

import pytest

from planfold.configs import UsageError
from planfold.tools.core.errors import ToolWarning
from tests.sources.helpers import load, save

FUNCTIONS = '''
from os.path import join
from langchain_core.tools import tool

@tool
def decorated():
    """One."""
def plain(): ...
async def waiting(): ...
def wrapped():
    """Two."""
wrapped_tool = tool(wrapped)
def _private(): ...
def main(): ...
if __name__ == "__main__":
    raise SystemExit
'''


@pytest.fixture
def load_code(tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    return lambda code: load(save(tmp_path / "tools.py", code))


@pytest.mark.parametrize(
    ("more", "names"),
    [
        ("", ["decorated", "plain", "waiting", "wrapped"]),
        ("tools = [_private, decorated]", ["_private", "decorated"]),
        ("__all__ = ['plain']", ["plain"]),
    ],
)
def test_which_names_are_tools(load_code, more, names):
    assert list(load_code(FUNCTIONS + more)) == names


def test_a_file_can_import_its_neighbours_and_keeps_off_standard_output(load_code, tmp_path, capsys):
    save(tmp_path / "planfold_test_prices.py", "MUG = 8")
    tools = load_code("from planfold_test_prices import MUG\nprint('Hello')\ndef price(): return MUG")
    assert tools["price"].invoke({}) == 8 and capsys.readouterr() == ("", "Hello\n")


def test_a_file_saved_on_windows(load_code):
    assert load_code("\ufeffdef name():\r\n    return 'é'\r\n")["name"].invoke({}) == "é"


def test_a_function_that_cannot_be_a_tool_is_named(load_code):
    with pytest.warns(ToolWarning, match="left out.*'helper'"):
        assert list(load_code("import socket\ndef helper(s: socket.socket): ...\ndef fine(): ...")) == ["fine"]


@pytest.mark.parametrize(
    ("code", "words"),
    [
        ("x = 1\ndef broken(:", "line 2: SyntaxError"),
        ("import no_such_package", "line 1: ModuleNotFoundError.*Install it"),
        ("\n\nraise SystemExit('No key')", "line 3: SystemExit: No key"),
        ("x = 1", "defines no tools"),
        ("tools = ['search']", "tools.py: 'search' is text"),
    ],
)
def test_errors(load_code, code, words):
    with pytest.raises(UsageError, match=words):
        load_code(code)


def test_the_example(load_code):
    tools = load_code((Path(__file__).parents[2] / "examples" / "tools.py").read_text())
    assert tools["restock"].invoke({"name": "Teapots", "quantity": 3}) == 15
    assert tools["get_product"].invoke("teapot").in_stock == 15
    assert tools["shipping_cost"].invoke({"items": 2}) == 5
