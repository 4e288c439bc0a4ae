"""How well the effect of an undeclared tool is guessed, on tools whose declared effect is hidden from the guesser.

python -m benchmarks.effects DATA [--half tuning|held-out] [--errors]
"""

import argparse
import hashlib
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import yaml

from planfold.tools.effect_guess import guess_effect

from .markdown import table

METHODS = {"get": "read", "head": "read", "post": "write", "put": "write", "patch": "write", "delete": "write"}
HEADER = ["Tools", "Shown", "Writes", "Taken for look-ups", "Look-ups", "Taken for writes", "No guess"]


class Labelled(NamedTuple):
    name: str
    description: str
    effect: str


def hinted(*paths: Path) -> Iterator[Labelled]:
    """The MCP tools that state `readOnlyHint`, or leave it false beside other annotations."""
    for path in paths:
        for tool in json.loads(path.read_text())["tools"]:
            if hints := tool.get("annotations"):
                effect = "read" if hints.get("readOnlyHint") else "write"
                yield Labelled(tool["name"], tool.get("description") or "", effect)


def operations(path: Path) -> Iterator[Labelled]:
    """An API's operations in its authors' own words: no name or description is made from the method."""
    document = (json.loads if path.suffix == ".json" else yaml.safe_load)(path.read_text())
    for route, item in document["paths"].items():
        for method in sorted(METHODS.keys() & item.keys()):
            texts = [item[method].get(key, "").strip().rstrip(".") for key in ("summary", "description")]
            yield Labelled(item[method].get("operationId", route), ". ".join(filter(None, texts)), METHODS[method])


def catalogues(data: Path) -> dict[str, list[Labelled]]:
    return {
        "GitHub MCP server": list(hinted(data / "mcp_github/tools_list.json")),
        "LiveMCPBench": list(hinted(*sorted(data.glob("livemcpbench/servers/*.json")))),
        "Spotify": list(operations(data / "restbench_spotify/openapi.json")),
        "TMDB": list(operations(data / "restbench_tmdb/openapi.json")),
        "Petstore": list(operations(data / "openapi/petstore.yaml")),
        "Discord": list(operations(data / "openapi/discord.json")),
    }


def half_of(tool: Labelled) -> str:
    return "held-out" if hashlib.sha256(tool.name.encode()).digest()[0] % 2 else "tuning"


def row(label: str, shown: str, tools: list[Labelled]) -> list[object]:
    pairs = [(tool.effect, guess_effect(tool.name, tool.description)) for tool in tools]
    effects = [effect for effect, _ in pairs]
    harmful, slow = pairs.count(("write", "read")), pairs.count(("read", "write"))
    unguessed = sum(guess is None for _, guess in pairs)
    return [label, shown, effects.count("write"), harmful, effects.count("read"), slow, unguessed]


def without_method(tool: Labelled) -> Labelled:
    """A name that opens with an HTTP method may have been made from the label."""
    return tool._replace(name=re.sub(rf"^(?:{'|'.join(METHODS)})(?![a-z])", "", tool.name.replace("GET", "get")))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--half", choices=["tuning", "held-out"], default="held-out")
    parser.add_argument("--errors", action="store_true", help="list the wrong guesses")
    options = parser.parse_args()
    sets = {
        label: [tool for tool in tools if half_of(tool) == options.half]
        for label, tools in catalogues(options.data).items()
    }
    names_only = sets.pop("Discord")
    for label in ("Spotify", "TMDB", "Petstore"):
        sets[label] = [without_method(tool) for tool in sets[label]]
    described = [tool for tools in sets.values() for tool in tools]
    rows = [row(label, "Both", tools) for label, tools in sets.items()]
    rows.append(row("**All of these**", "Both", described))
    rows.append(row("The same", "Description", [tool._replace(name="") for tool in described]))
    rows.append(row("Discord", "Name", names_only))
    print(table(HEADER, rows))
    if options.errors:
        for tool in [*described, *names_only]:
            if (guess := guess_effect(tool.name, tool.description)) != tool.effect:
                print(f"{tool.effect}, guessed {guess}: {tool.name} {tool.description[:300]!r}")


if __name__ == "__main__":
    main()
