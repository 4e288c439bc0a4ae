"""Wikipedia, or another wiki with MediaWiki's Action API and its TextExtracts extension."""

import functools
import re
from typing import Any

import httpx2
from langchain_core.tools import BaseTool

from ...configs.errors import UsageError
from ..builtin.define import read_tool
from ..builtin.passages import split
from ..core.errors import ToolError
from .remote.http import describe, status_error

_USER_AGENT = "Planfold/0.1 (an open-source tool-calling agent)"
_TIMEOUT = httpx2.Timeout(300, connect=20)
_QUERY = {"action": "query", "format": "json", "formatversion": 2, "prop": "extracts", "explaintext": 1}


def api_url(site: str) -> str:
    """`site` is a language code or the address of an api.php."""
    if re.match("https?://", site):
        return site
    if not re.fullmatch("[a-z]{2,12}(-[a-z]+)*", site):
        raise UsageError(f"'wikipedia:{site}' names no wiki. Give a language, as in wikipedia:de, or its api.php URL.")
    return f"https://{site}.wikipedia.org/w/api.php"


def load_wikipedia(site: str) -> list[BaseTool]:
    url = api_url(site)
    client = functools.cache(lambda: httpx2.Client(headers={"User-Agent": _USER_AGENT}, timeout=_TIMEOUT))

    @read_tool(
        "Look this up on Wikipedia",
        "Who wrote that novel, and when was it published?",
        "What is the population of that city?",
        "Which of these two mountains is higher?",
        "When was that person born?",
        "Tell me about a historical event",
        source="wikipedia",
    )
    def search_wikipedia(query: str) -> str:
        """Search Wikipedia for facts about one name or topic."""
        pages = _pages(client(), url, generator="search", gsrsearch=query[:300], gsrlimit=3, exintro=1)
        pages.sort(key=lambda page: page.get("index", 0))
        found = [f"{page['title']}: {next(split(page['extract'])).strip()}" for page in pages]
        return "\n\n".join(found) or f"No article matches {query[:200]!r}."

    @read_tool(
        "Read the whole Wikipedia article on this",
        "Summarize the encyclopedia page about that topic",
        "Get the full text of an article by its title",
        "What does the history section of its Wikipedia page say?",
        "Give me every detail that Wikipedia has on it",
        source="wikipedia",
    )
    def read_wikipedia(title: str) -> str:
        """Read a whole Wikipedia article, given its title."""
        # A bar separates titles, and is in none.
        if "|" in title or not (pages := _pages(client(), url, titles=title, redirects=1)):
            raise ToolError(f"There is no article titled {title[:200]!r}. Find its title with search_wikipedia.")
        return f"{pages[0]['title']}\n\n{pages[0]['extract']}"

    return [search_wikipedia, read_wikipedia]


def _pages(client: httpx2.Client, url: str, **query: Any) -> list[dict[str, Any]]:
    try:
        response = client.get(url, params=_QUERY | query)
    except httpx2.HTTPError as error:
        raise ToolError(f"Cannot reach Wikipedia: {describe(error)}.", retryable=True) from None
    if not response.is_success:
        raise status_error("Wikipedia", response, "", is_read=True)
    try:
        body = response.json()
        if error := body.get("error"):
            raise ToolError(f"Wikipedia: {error.get('info')}", retryable=error.get("code") in ("ratelimited", "maxlag"))
        return [page for page in body.get("query", {}).get("pages", []) if page.get("extract")]
    except (ValueError, AttributeError):
        raise ToolError("The reply did not come from a MediaWiki API. Check that the URL ends in api.php.") from None
