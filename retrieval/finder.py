"""From a request to ranked tools, each with the reason why it is there."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Literal

from ..configs import Settings
from ..tools.core.catalogue import Catalogue
from ..tools.core.spec import ToolSpec
from .companions import Companions
from .embedder import Embedder
from .entries import Source, read_entries
from .intents import Intents
from .lexical import Bm25
from .ranking import Hit, Hybrid, rank_by_view
from .relations import Relations
from .replies import Ask
from .store import Store
from .text import terms
from .views import parts_of

_REQUEST_CHARS = 3000
_FOLLOW_UP_TERMS = 6
_WEAK_MATCH = 0.12  # Below this, the cheap views have found nothing, and intents are worth a model call.
_NAME_LIKE = re.compile(r"[\w./&-]*\w")


@dataclass(frozen=True)
class Need:
    request: str
    history: Sequence[str] = ()
    """The user's earlier messages."""
    capabilities: Sequence[str] = ()
    """What the planner or the joiner has asked for."""
    keep: Sequence[str] = ()
    """Tools that were just used."""
    seen: Sequence[str] = ()
    """Tools that the planner was offered before it asked for more."""

    @property
    def stands_alone(self) -> bool:
        """Whether the request says all that is needed."""
        return not (self.history or self.capabilities or self.keep)


@dataclass(frozen=True)
class Choice:
    spec: ToolSpec
    basis: Literal["pinned", "asked", "used", "match", "supplier", "companion", "search", "unranked"]
    why: str
    """The basis in words, for people."""
    score: float | None = None
    """None for a tool that is there whatever its score."""
    view: int | None = None
    """Which view of the request, such as one of its clauses, a match is for."""
    chance: float = 1
    """That the request needs it."""
    is_name_only: bool = False
    """Whether it is too doubtful to be worth its documentation."""


class Finder:
    def __init__(
        self,
        catalogue: Catalogue,
        documents: Sequence[str],
        examples: Sequence[Sequence[str]],
        method: str,
        embedder: Embedder,
        store: Store,
    ) -> None:
        from .dense import DenseIndex

        self._catalogue, self._method, self._embedder = catalogue, method, embedder
        vectors, packed_terms = read_entries(list(map(Source, documents, examples)), method, embedder, store)
        self._dense = DenseIndex(vectors, centred=method == "hybrid")
        self._hybrid = Hybrid(self._dense, Bm25(packed_terms), Relations(catalogue))
        self._companions = Companions(self._catalogue, self._dense)
        self._intents = Intents()

    def find(self, need: Need, k: int, settings: Settings, ask: Ask | None) -> list[Choice]:
        found: dict[str, Choice] = {}
        for choice in self._choices(need, k, settings, ask):
            found.setdefault(choice.spec.name, choice)
            if len(found) == k:
                break
        for name in settings.pinned_tools:
            found[name] = Choice(self._catalogue.by_name[name], "pinned", "pinned")
        return list(found.values())

    def companions(self, spec: ToolSpec) -> Iterator[Choice]:
        """Look-ups that can give one of its arguments."""
        for row, parameter in self._companions.of(self._rows[spec.name]):
            yield Choice(self._catalogue[row], "companion", f"can give the {parameter} that {spec.name} needs")

    @cached_property
    def _rows(self) -> dict[str, int]:
        return {spec.name: row for row, spec in enumerate(self._catalogue)}

    def _choices(self, need: Need, k: int, settings: Settings, ask: Ask | None) -> Iterator[Choice]:
        if self._method == "hybrid":
            yield from self._named(" ".join([need.request, *need.capabilities]))
        for capability in need.capabilities:
            count = max(1, min(3, k // (2 * len(need.capabilities))))
            specs = [self._catalogue[hit.row] for hit in self._rank([_shortened(capability)], count + len(need.seen))]
            # The best may be one that the joiner wants used. Of the rest, only new ones can help.
            wanted = [specs[0], *(spec for spec in specs[1:] if spec.name not in need.seen)]
            for spec in wanted[: count + (specs[0].name in need.seen)]:
                yield Choice(spec, "asked", f"asked for: {_quoted(capability)}")
        yield from (Choice(self._catalogue.by_name[name], "used", "used just before") for name in need.keep)
        views, hits = self._views_and_hits(need, max(k, 30), settings, ask)
        for hit in hits:
            view = _quoted(views[hit.view]) if hit.view or self._method == "reinvoke" else "the request"
            basis, why = "match", f"matches {view} in {'meaning and words' if hit.by_words else 'meaning'}"
            if hit.supplies:
                user, parameter = hit.supplies
                basis, why = "supplier", f"can give the {parameter} that {self._catalogue[user].name} needs"
            yield Choice(self._catalogue[hit.row], basis, why, hit.score, hit.view, hit.chance)

    def _views_and_hits(
        self, need: Need, count: int, settings: Settings, ask: Ask | None
    ) -> tuple[list[str], list[Hit]]:
        request, history = _shortened(need.request), [_shortened(message)[-500:] for message in need.history[-2:]]

        def intents() -> list[str]:
            return self._intents.extract(request, history, ask) if ask and settings.intents != "off" else []

        if self._method == "reinvoke":
            views = intents() or [" ".join([*history[-1:], request])]
            return views, self._rank(views, count)
        views = [request]
        if history:  # A short follow-up means little alone, and a long one may still refer back.
            views.insert(len(terms(request)) > _FOLLOW_UP_TERMS, " ".join([request, *reversed(history)]))
        views += parts_of(request) if self._method == "hybrid" else ()
        hits = self._rank(views, count)
        best = max(hits, key=lambda hit: hit.score)
        is_weak = self._method == "hybrid" and not (self._embedder.understands(request) and best.score > _WEAK_MATCH)
        if (settings.intents == "on" or (is_weak and not best.by_words and self._may_be_a_task(request))) and (
            more := intents()
        ):
            views = [*views, *more] if self._embedder.understands(request) else [" ".join(more), *more, request]
            hits = self._rank(views, count)
        return views, hits

    def _may_be_a_task(self, request: str) -> bool:
        """Small talk matches no tool either, and must cost only the one model call that answers it."""
        return len(terms(request)) > _FOLLOW_UP_TERMS * (1 if self._embedder.understands(request) else 2)

    def _rank(self, views: list[str], count: int) -> list[Hit]:
        vectors = self._embedder.queries(views)
        if self._method != "hybrid":
            return rank_by_view(self._dense, vectors, count)
        return self._hybrid.rank(views, vectors, count, [*map(self._embedder.understands, views)])

    def _named(self, text: str) -> Iterator[Choice]:
        """A name that is also an ordinary word, such as `search`, counts only in backticks or alone."""
        catalogue = self._catalogue
        plain = (word for word in _NAME_LIKE.findall(text) if re.search(r"[\d_./&-]|[a-z][A-Z]", word))
        for word in dict.fromkeys([text.strip(), *re.findall(r"`([^`\n]+)`", text), *plain]):
            if spec := catalogue.by_name.get(word) or catalogue.by_plan_name.get(word):
                yield Choice(spec, "asked", "named in the request")


def _shortened(text: str) -> str:
    """What is asked stands before or after pasted material, not in the middle of it."""
    half = _REQUEST_CHARS // 2
    return text if len(text) <= _REQUEST_CHARS else f"{text[:half]}\n{text[-half:]}"


def _quoted(text: str) -> str:
    text = " ".join(text.split())
    return f'"{text}"' if len(text) <= 60 else f'"{text[:59]}…"'
