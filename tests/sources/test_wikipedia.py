"""Against a mock of MediaWiki's Action API, with TextExtracts and formatversion=2."""

import pytest
from fastapi import FastAPI, Request, Response

from planfold.configs import UsageError
from planfold.tools.core.errors import ToolError
from planfold.tools.sources.wikipedia import api_url
from tests.sources.helpers import load, refusing, serving

ARTICLES = {"Tower": "A tower is tall.\n\n== Uses ==\nBells.", "R&D Tower": "It is 90 m tall."}
app = FastAPI()


@app.get("/w/api.php")
def action_api(request: Request, gsrsearch: str = "", titles: str = "", exintro: bool = False, redirects: bool = False):
    fixed = {"action": "query", "format": "json", "formatversion": "2", "prop": "extracts", "explaintext": "1"}
    assert fixed.items() <= request.query_params.items() and "Planfold" in request.headers["user-agent"]
    if gsrsearch == "busy":
        return Response(status_code=429, headers={"Retry-After": "7"})
    if request.query_params.get("generator") == "search":
        if not gsrsearch:
            return {"error": {"code": "missingparam", "info": 'The "gsrsearch" parameter must be set.'}}
        found = [title for title in ARTICLES if gsrsearch.lower() in title.lower()]
    else:
        found = ["Tower" if titles == "Towers" and redirects else titles]
    pages = [
        {"title": title, "index": rank, "extract": ARTICLES[title].split("\n\n==")[0] if exintro else ARTICLES[title]}
        if title in ARTICLES
        else {"title": title, "missing": True}
        for rank, title in enumerate(found, 1)
    ]
    return {"batchcomplete": True} | ({"query": {"pages": pages[::-1]}} if pages else {})  # Not in order of rank.


@pytest.fixture(scope="module")
def wiki():
    with serving(app) as url:
        yield url


@pytest.fixture(scope="module")
def tools(wiki):
    return load(f"wikipedia:{wiki}/w/api.php")


@pytest.mark.parametrize(
    ("query", "result"),
    [
        ("tower", "Tower: A tower is tall.\n\nR&D Tower: It is 90 m tall."),
        ("R&D", "R&D Tower: It is 90 m tall."),
        ("zebra", "No article matches 'zebra'."),
    ],
)
def test_search(tools, query, result):
    assert tools["search_wikipedia"].invoke(query) == result


def test_reading_follows_redirects(tools):
    assert tools["read_wikipedia"].invoke("Towers") == f"Tower\n\n{ARTICLES['Tower']}"


@pytest.mark.parametrize(
    ("name", "text", "words", "retry"),
    [
        ("read_wikipedia", "Zebra", "no article titled 'Zebra'", (False, None)),
        ("search_wikipedia", "", "must be set", (False, None)),
        ("search_wikipedia", "busy", "HTTP 429", (True, 7)),
    ],
)
def test_failures(tools, name, text, words, retry):
    with pytest.raises(ToolError, match=words) as caught:
        tools[name].invoke(text)
    assert (caught.value.retryable, caught.value.retry_after) == retry


def test_a_site_that_is_down_or_is_no_wiki(wiki):
    with refusing() as url, pytest.raises(ToolError, match="Cannot reach"):
        load(f"wikipedia:{url}")["search_wikipedia"].invoke("tower")
    with pytest.raises(ToolError, match=r"ends in api\.php"):
        load(f"wikipedia:{wiki}/docs")["search_wikipedia"].invoke("tower")


def test_a_language_names_a_site():
    assert api_url("zh-yue") == "https://zh-yue.wikipedia.org/w/api.php"
    with pytest.raises(UsageError, match="names no wiki"):
        api_url("German/")
