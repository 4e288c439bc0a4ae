import json
from pathlib import Path

TOOLS = '''
def weather(city: str):
    """The weather in a city."""

def send(text: str): ...

def height(name: str): ...
'''


def test_tools_shows_the_guess(shop, cli, monkeypatch):
    Path("plain.py").write_text(TOOLS)
    _, out, err = cli("tools", "-t", "plain.py")
    shown = dict(line.split()[:2] for line in out.splitlines())
    assert (shown["weather"], shown["send"], shown["height"]) == ("read?", "write?", "?")
    assert "runs unasked" in err
    assert cli("tools", "weather in Oslo", "-k", "1", "-t", "plain.py")[1].startswith(" 1. weather (read?)")

    def listed():
        return {t["name"]: (t["effect"], t["guess"]) for t in json.loads(cli("tools", "-t", "plain.py", "--json")[1])}

    assert (listed()["weather"], listed()["height"]) == (("undeclared", "read"), ("undeclared", None))
    monkeypatch.setenv("PLANFOLD_UNDECLARED_TOOLS_WRITE", "true")
    assert listed()["weather"] == ("write", None)


def test_declared_tools_need_no_hint(shop, cli):
    assert "declares no effect" not in cli("tools")[2]
