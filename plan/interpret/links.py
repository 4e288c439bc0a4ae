"""What a plan makes of the links that come with a result: it reads them, pages along them, and says what it left."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from ...configs.links import NEXT_LINK, OWN_ADDRESS, PAGE_RELATIONS
from ..errors import PlanError
from ..ledger import Task
from ..storing import load_value
from ..syntax import Site

_PAGE_MARK = re.compile(r"\[Page (\d{1,9}) of (\d{1,9})\]\s*\Z")


@dataclass
class Page:
    """One turn of `paginate`."""

    before: "Page | None" = None
    calls: dict[str, tuple[Site, Task]] = field(default_factory=dict)

    @property
    def read(self) -> tuple[Site, Task] | None:
        """Its call, if it is one read. Of several, nothing tells which is the paged one."""
        reads = list(self.calls.values())
        return reads[0] if len(reads) == 1 and reads[0][1].effect == "read" else None

    @property
    def next_link(self) -> str | None:
        return self.read and self.read[1].links.get("next")

    @property
    def is_linked(self) -> bool:
        """Whether links tell if another page follows."""
        return bool(self.read and (PAGE_RELATIONS & self.read[1].links.keys() or NEXT_LINK in self.read[1].args))

    @property
    def is_whole(self) -> bool:
        """Whether its API would have linked to a further page."""
        return bool(self.read and OWN_ADDRESS in self.read[1].links and not self.next_link)


class Links:
    def __init__(self) -> None:
        self._page: Page | None = None
        self._by_result: dict[int, dict[str, str] | None] = {}

    @contextmanager
    def fetching(self, page: Page) -> Iterator[None]:
        outer = self._page
        self._page = page
        try:
            yield
        finally:
            self._page = outer

    def further_arguments(self, site: Site) -> dict[str, str]:
        """What sends a call to the page that the one before linked to."""
        before = self._page and self._page.before
        is_paged = before and before.read and before.read[0] is site
        return {NEXT_LINK: link} if before and is_paged and (link := before.next_link) else {}

    def note(self, site: Site, task: Task, result: Any) -> None:
        """The caller keeps the result alive."""
        if self._page:
            self._page.calls[task.id] = site, task
        if self._by_result.setdefault(id(result), task.links) != task.links:  # Python shares values such as True.
            self._by_result[id(result)] = None

    def of(self, result: Any) -> dict[str, str]:
        if (links := self._by_result.get(id(result))) is None:
            raise PlanError("reply_links() takes the whole result of one call that this plan has made.")
        return dict(links)


def unfinished(tasks: Sequence[Task], among: Sequence[Task]) -> list[Task]:
    """The calls that gave a page whose next one none of `among` fetched."""
    if not (paged := [task for task in tasks if "next" in task.links]):
        return []
    done = [task for task in among if task.status == "ok"]
    fetched = {_address(url) for task in done for url in (task.links.get(OWN_ADDRESS), task.args.get(NEXT_LINK))}
    return [task for task in paged if _address(task.links["next"]) not in fetched]


def page_mark(text: Any) -> tuple[int, int] | None:
    """The two numbers of a closing "[Page 2 of 4]"."""
    mark = _PAGE_MARK.search(text[-100:]) if isinstance(text, str) else None
    return mark and (int(mark[1]), int(mark[2]))


def partly_read(tasks: Sequence[Task]) -> list[str]:
    """A sentence for each paged text of which these calls fetched only a part."""
    texts: dict[tuple[str, str, int], set[int]] = {}
    for task in tasks:
        may_be_marked = task.status == "ok" and task.value and "[Page " in task.value[-200:]
        if may_be_marked and (mark := page_mark(load_value(task.value))):
            names = repr([value for value in task.args.values() if isinstance(value, str) and not value.isdecimal()])
            texts.setdefault((task.tool, names, mark[1]), set()).add(mark[0])
    return [
        f"Only {len(pages)} of the {count} pages of a text from {tool} {'was' if len(pages) == 1 else 'were'} read."
        for (tool, _, count), pages in texts.items()
        if len(pages) < count
    ]


def _address(url: Any) -> tuple[str, frozenset[tuple[str, str]]]:
    parts = urlsplit(url if isinstance(url, str) else "")
    return parts.path, frozenset(parse_qsl(parts.query))
