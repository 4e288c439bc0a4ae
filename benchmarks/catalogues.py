"""Do public catalogues load whole, and how much smaller than their JSON schemas are their signatures?

python -m benchmarks.catalogues DATA
"""

import argparse
import json
import sys
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

import yaml
from jsonschema import Draft202012Validator

from planfold.tools import load_tools
from planfold.tools.core.catalogue import Catalogue
from planfold.tools.core.signature import signature
from planfold.tools.core.spec import ToolSpec

CATALOGUES = {
    "GitHub MCP server": "mcp_github/tools_list.json",
    "MCP servers": "mcp_servers/*.json",
    "LiveMCPBench": "livemcpbench/servers/*.json",
    "ToolBench": "toolbench/tools.jsonl",
    "Seal-Tools": "seal_tools/tools.jsonl",
    "BFCL": "bfcl/*.json",
    "RestBench TMDB": "restbench_tmdb/openapi.json",
    "RestBench Spotify": "restbench_spotify/openapi.json",
    "Petstore": "openapi/petstore.yaml",
    "Discord": "openapi/discord.json",
}
TOKENIZER = "HuggingFaceTB/SmolLM2-1.7B-Instruct"
_METASCHEMA = Draft202012Validator(Draft202012Validator.META_SCHEMA)
_METHODS = ("get", "put", "post", "delete", "options", "head", "patch", "trace")


@dataclass
class Row:
    name: str
    listed: int = 0
    loaded: int = 0
    invalid: int = 0
    seconds: float = 0
    schema_tokens: int = 0
    signature_tokens: int = 0
    longest: int = 0
    notes: list[str] = field(default_factory=list)


def listed_in(path: Path) -> int:
    """How many different tools a file holds, counted without Planfold's loaders."""
    text = path.read_text(encoding="utf-8")
    try:
        rows = [yaml.safe_load(text) if path.suffix == ".yaml" else json.loads(text)]
    except ValueError:
        rows = [json.loads(line) for line in text.split("\n") if line.strip()]
    if "paths" in rows[0]:
        return sum(method in _METHODS for item in rows[0]["paths"].values() for method in item)
    tools = [tool for row in rows for tool in row.get("tools", row.get("function", [row]))]
    return len({json.dumps(tool, sort_keys=True) for tool in tools})


def as_json(spec: ToolSpec) -> str:
    """What tool calling sends for a tool, at its smallest: no spaces, no escapes and no wrapper."""
    tool = {"name": spec.name, "description": spec.description, "parameters": spec.parameters}
    return json.dumps(tool, ensure_ascii=False, separators=(",", ":"))


def measure(name: str, files: list[Path], count: Callable[[str], int]) -> Row:
    row = Row(name)
    for path in files:
        row.listed += (listed := listed_in(path))
        if not listed:
            continue
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            started = time.perf_counter()
            catalogue = Catalogue(load_tools(path))
            row.seconds += time.perf_counter() - started
        row.notes += [str(warning.message).replace(str(path), path.name) for warning in caught]
        row.loaded += len(catalogue)
        for spec in catalogue:
            row.invalid += not _METASCHEMA.is_valid(spec.parameters)
            row.schema_tokens += count(as_json(spec))
            row.signature_tokens += (tokens := count(signature(spec)))
            row.longest = max(row.longest, tokens)
    return row


def token_counter(name: str) -> Callable[[str], int]:
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(name if Path(name).is_file() else hf_hub_download(name, "tokenizer.json")).compile()
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False).ids)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of public data sets")
    parser.add_argument("--tokenizer", default=TOKENIZER, help="a hub repository or a tokenizer.json")
    parser.add_argument("--only", default="", help="only catalogues whose name contains this")
    options = parser.parse_args()
    found = {name: sorted(options.data.glob(pattern)) for name, pattern in CATALOGUES.items() if options.only in name}
    if not any(found.values()):
        parser.error(f"{options.data} holds none of the catalogues, such as {CATALOGUES['GitHub MCP server']}")
    count = token_counter(options.tokenizer)
    print("| Catalogue | Listed | Loaded | Invalid | Load, s | JSON tokens | Signatures | Longest |")
    print("|---|" + "--:|" * 7)
    rows = []
    for name, files in found.items():
        if not files:
            print(f"| {name} | not in the folder |")
            continue
        rows.append(row := measure(name, files, count))
        print(
            f"| {name} | {row.listed:,} | {row.loaded:,} | {row.invalid} | {row.seconds:.2f} | {row.schema_tokens:,} "
            f"| {row.signature_tokens / row.schema_tokens:.1%} "
            f"| {row.longest:,} |",
            flush=True,
        )
    print("", *(f"{row.name}: {note}" for row in rows for note in row.notes), sep="\n")
    return int(any(row.loaded != row.listed or row.invalid for row in rows))


if __name__ == "__main__":
    sys.exit(main())
