"""What travels beside a result, in its artifact: an HTTP reply's `Link` and `Location` headers, and remarks."""

from typing import Any

NEXT_LINK = "next link"
"""The argument with which `paginate` asks a tool for the page that its last reply linked to."""
ARTIFACT_KEY = "reply_links"
REMARKS_KEY = "planfold_remarks"
SERVER_TEXT_KEY = "_mcp_text"
LOCATION = "location"
OWN_ADDRESS = "self"
PAGE_RELATIONS = frozenset(["next", "prev", "previous", "first", "last"])


def remarks_in(artifact: Any) -> list[str]:
    """What the model should know of a result, such as which rows it leaves out."""
    remarks = _beside(artifact, REMARKS_KEY)
    return [*map(str, remarks if isinstance(remarks, list) else ()), *filter(None, [server_text_in(artifact)])]


def server_text_in(artifact: Any) -> str:
    """What the text of an MCP result says beyond its structured content."""
    return str(_beside(artifact, SERVER_TEXT_KEY) or "")


def links_in(artifact: Any) -> dict[str, str]:
    """By relation, such as `next`."""
    links = _beside(artifact, ARTIFACT_KEY)
    return {str(name): url for name, url in links.items() if isinstance(url, str)} if isinstance(links, dict) else {}


def _beside(artifact: Any, key: str) -> Any:
    """Where there are files too, ours is the last item of the artifact's list."""
    holder = artifact[-1] if isinstance(artifact, list) and artifact else artifact
    return holder.get(key) if isinstance(holder, dict) else None
