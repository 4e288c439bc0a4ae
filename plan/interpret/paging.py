"""`paginate`: all the pages of a list, or none. A plan never goes on with a list that was cut short."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from ..errors import LimitError, PlanError, RefusedError
from ..schema import Shape
from ..values import as_data, data_of, known, shape
from .iteration import Iteration
from .links import Page, page_mark
from .scopes import MISSING, Frame

MAX_PAGES = 1000


@dataclass
class _Progress:
    positions: list[Any]
    found: list[Any] = field(default_factory=list)
    pages: list[Page] = field(default_factory=list)
    page_rows: list[Any] = field(default_factory=list)


@dataclass
class Paging:
    """`items` and `cursor` are functions of a page."""

    run: Iteration
    frame: Frame
    fetch: Any
    items: Any
    cursor: Any
    start: Any
    max_pages: Any
    has_items_function: bool

    def all_items(self) -> list[Any]:
        look = self.run.look
        if not isinstance(known(self.max_pages), int) or not 1 <= self.max_pages <= MAX_PAGES:
            raise LimitError(f"paginate()'s max_pages must be a whole number from 1 to {MAX_PAGES}.")
        first = self.start if self.start is not MISSING else None if self.cursor else 1
        progress = look.once(self.frame, "progress", lambda: _Progress([first]))
        for turn in self.run.turns(self.frame, "page"):
            rows, following = self._page(turn, progress)
            is_past_the_limit = len(progress.positions) > self.max_pages
            if rows and is_past_the_limit:
                raise _cut(f"there are more than {self.max_pages} pages", "Raise max_pages, or narrow the request.")
            look.touch(progress.found).extend(rows)
            if following is MISSING:
                break
            if is_past_the_limit:
                raise _cut(f"it had not ended after {self.max_pages} pages", "Check the cursor.")
            look.touch(progress.positions).append(following)
        return self.run.meter.admit(progress.found)

    def _page(self, turn: Frame, progress: _Progress) -> tuple[list[Any], Any]:
        """The items of the next page, and the position of the one after it, if there is one."""
        look = self.run.look
        position = progress.positions[-1]
        before = None if self.cursor or not progress.pages else progress.pages[-1]
        fetched = look.once(turn, "calls", lambda: Page(before))
        with self.run.links.fetching(fetched):
            page = self._apply(self.fetch, position, turn, "fetch")
        if self.start is MISSING and position == 1 and not self.cursor:
            _require_no_page_zero(fetched)
        # A text that ends in "[Page 2 of 4]" is one item, and says itself when to stop.
        if (mark := page_mark(known(page))) and not self.cursor:
            rows = known(self._apply(self.items, page, turn, "items")) if self.has_items_function else page
            return rows if isinstance(rows, list) else [rows], MISSING if mark[0] >= mark[1] else position + 1
        rows = data_of(self._apply(self.items, as_data(page), turn, "items"))
        if not isinstance(rows, list | tuple):
            raise PlanError(
                f'paginate() needs a list from each page, which is shaped {shape(page)}. Set items="field".'
            )
        if rows and progress.page_rows[-1:] == [rows]:
            if fetched.is_whole and not fetched.is_linked:  # The API takes no page, and has no more.
                return [], MISSING
            raise _cut("the same page came twice", "Check the argument that chooses the page, or use a loop.")
        following = self._following(page, rows, fetched, turn, progress)
        look.touch(progress.pages).append(fetched)
        look.touch(progress.page_rows).append(rows)
        return list(rows), following

    def _following(self, page: Any, rows: Any, fetched: Page, turn: Frame, progress: _Progress) -> Any:
        position = progress.positions[-1]
        if self.cursor:
            following = known(self._apply(self.cursor, as_data(page), turn, "cursor"))
            if following and following in progress.positions:
                raise _cut("a cursor came twice", "Check that the function passes it on.")
            return following or MISSING
        if fetched.is_linked and not fetched.next_link:
            return MISSING
        if not (rows or fetched.is_linked):
            return MISSING
        return position + 1 if type(position) is int else position

    def _apply(self, function: Callable[..., Any], value: Any, turn: Frame, key: str) -> Any:
        run = self.run
        return run.look.once(turn, key, lambda: run.call(function, [value], {}, run.inner(key, turn)))


def _require_no_page_zero(first: Page) -> None:
    for site, task in first.calls.values():
        parameters = Shape(site.tool.parameters, site.tool.parameters)
        for name in (name for name, value in task.args.items() if type(value) is int and value == 1):
            member = parameters.member(name)
            rules = [rule for rule in (member.schema, *member.options()) if isinstance(rule, dict)]
            if any(rule.get("default") == 0 or rule.get("minimum") == 0 for rule in rules):
                raise _cut(f"it began at 1, and {task.tool}'s `{name}` may be 0", "Give start=0, or start=1.")


def _cut(cause: str, fix: str) -> RefusedError:
    return RefusedError(f"paginate() cannot give the whole list, since {cause}. {fix}")
