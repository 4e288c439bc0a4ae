"""Filter, then fan out: list pull requests, keep some by their text, and read the status of each."""

import itertools
import random
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from benchmarks.peers.cases import Call, Case, Line, Tool, call_source, delay, object_schema, read_json

PAGE = 100
MATCHES = {5: 3, 200: 40}
_WORDS = "the this change adds fixes a test for cache when request is empty and updates docs so that users can retry"
_TEXT, _NUMBER = {"type": "string"}, {"type": "integer"}
# GitHub's server publishes no output schemas. Without these, a plan or code would need a turn to look at a result.
_RETURNS = {
    "list_pull_requests": {
        "type": "array",
        "items": object_schema(
            {"number": _NUMBER, **dict.fromkeys(["title", "body", "state", "user", "html_url", "created_at"], _TEXT)}
        ),
    },
    "pull_request_read": object_schema({"state": {"enum": ["success", "failure"], **_TEXT}, "sha": _TEXT}),
}
QUERIES = {
    "list_pull_requests": ["list pull requests", "list open pull requests in a GitHub repository"],
    "pull_request_read": ["get pull request status", "get information on one GitHub pull request"],
}


def github_tools(data: Path) -> list[Tool]:
    return [
        Tool(
            row["name"],
            row["description"],
            row["inputSchema"],
            _RETURNS.get(row["name"]),
            "read" if row.get("annotations", {}).get("readOnlyHint") else "write",
        )
        for row in read_json(data / "mcp_github/tools_list.json")["tools"]
    ]


def fan_outs(items: int) -> Iterator[Case]:
    for seed in itertools.count():
        yield _fan_out(f"github{items}-{seed}", items)


def _fan_out(id: str, items: int) -> Case:
    rng = random.Random(id)
    repo = {"owner": "acme", "repo": rng.choice(["widgets", "billing", "gateway", "reports"])}
    topic = rng.choice(["migration", "deadlock", "timezone", "unicode"])
    numbers = sorted(rng.sample(range(1000, 3000), items), reverse=True)
    matching = sorted(rng.sample(numbers, MATCHES[items]), reverse=True)
    failing = sorted(rng.sample(matching, max(2, len(matching) // 5)), reverse=True)
    pulls = [_pull_request(rng, repo["repo"], number, topic if number in matching else "") for number in numbers]

    calls, pages = [], []
    for n, start in enumerate(range(0, items, PAGE)):
        args = repo | {"perPage": min(items, PAGE)} | ({"page": n + 1} if n else {})
        calls.append(Call("list_pull_requests", args, pulls[start : start + PAGE], delay(id, n)))
        pages.append(call_source("list_pull_requests", {name: repr(value) for name, value in args.items()}))
    listed, read = tuple(range(len(pages))), {"method": "get_status", **repo}
    for pull in pulls:
        if (number := pull["number"]) in matching:
            status = {"state": "failure" if number in failing else "success", "sha": f"{rng.getrandbits(160):040x}"}
            args, uses = read | {"pullNumber": number}, (str(number), pull["body"])
            calls.append(Call("pull_request_read", args, status, delay(id, len(calls)), listed, uses))

    each = call_source("pull_request_read", {name: repr(value) for name, value in read.items()} | {"pullNumber": "n"})
    reads = tuple(range(len(pages), len(calls)))
    keep = Line(f"c = [p['number'] for p in {' + '.join('ab'[: len(pages)])} if {topic!r} in p['body']]")
    pick = Line("e = [n for n, s in zip(c, d) if s['state'] == 'failure']")
    return Case(
        id=id,
        work=f"github{items}",
        request=(
            f"Of the {items} newest open pull requests in acme/{repo['repo']}, "
            f"which mention '{topic}' in their description and have a failing status?"
        ),
        calls=calls,
        queries=QUERIES,
        plan=[
            *(Line(f"{'ab'[n]} = {page}", (n,)) for n, page in enumerate(pages)),
            keep,
            Line(f"d = [{each} for n in c]", reads),
            pick,
        ],
        code=[
            *(Line(f"{'ab'[n]} = await {page}", (n,)) for n, page in enumerate(pages)),
            keep,
            Line(f"d = await asyncio.gather(*[{each} for n in c])", reads),
            pick,
        ],
        result="e",
        evidence=[[str(failing)], [str(calls[n].result) for n in reads]],
        answer=f"Failing: {failing}",
        wording="f'Failing: {e}'",
        fields=("number", "body", "state", "failure"),
    )


def _pull_request(rng: random.Random, repo: str, number: int, topic: str) -> dict[str, Any]:
    """About 1 KB, most of it the body, which the filter needs: so the tool's `fields` argument would save little."""
    words = rng.choices(_WORDS.split(), k=160)
    words.insert(rng.randrange(len(words)), topic or "code")
    return {
        "number": number,
        "title": " ".join(rng.choices(_WORDS.split(), k=6)).capitalize(),
        "body": " ".join(words),
        "state": "open",
        "user": f"user{rng.randrange(40)}",
        "html_url": f"https://github.example/acme/{repo}/pull/{number}",
        "created_at": f"2025-{number // 250:02}-{number % 250 // 9 + 1:02}T09:00:00Z",
    }
