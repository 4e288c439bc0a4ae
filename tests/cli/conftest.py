import pytest

from planfold.cli.main import main

TOOLS = '''
import time
from pathlib import Path
from langchain_core.tools import tool

def _note(text):
    with open("calls.log", "a") as log:
        log.write(text + "\\n")

@tool
def price(item: str) -> int:
    """The price of an item."""
    _note(f"price {item}")
    return len(item)

@tool
def pay(amount: int) -> str:
    """Pay."""
    _note(f"pay {amount}")
    return f"paid {amount}"

@tool
def linger() -> str:
    """Wait for a file."""
    _note("linger")
    while not Path("go").exists():
        time.sleep(0.02)
    return "went"

@tool
def shout() -> str:
    """Give control characters."""
    return "\\x1b[2J\\x1b]0;title\\x07<script>window.hacked = 1</script>"

price.metadata = linger.metadata = shout.metadata = {"effect": "read"}
pay.metadata = {"effect": "write"}
'''


@pytest.fixture
def shop(tmp_path, monkeypatch, openai):
    """A folder with tools and settings. Gives a function that lists the calls made so far."""
    (tmp_path / "tools.py").write_text(TOOLS)
    (tmp_path / "planfold.toml").write_text('model = "openai:any"\ntools = ["tools.py"]\nretry_backoff = 0\n')
    (tmp_path / "calls.log").touch()
    monkeypatch.chdir(tmp_path)
    return lambda: (tmp_path / "calls.log").read_text().splitlines()


@pytest.fixture
def cli(capsys):
    """The command line, in this process: the exit code, stdout and stderr."""
    return lambda *arguments: (main([*map(str, arguments)]), *capsys.readouterr())
