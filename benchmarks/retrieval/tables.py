"""The tables of docs/benchmarks.md. All are on the held-out half of each set."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from statistics import fmean
from unittest.mock import patch

import ir_measures

from planfold.configs import Settings
from planfold.retrieval import ToolIndex, signs

from ..markdown import table
from .completeness import SETS, SIZES, Offer, index_of, offer, plain_offer
from .fitting import Fitting
from .replies import SAMPLE, WITH_EXAMPLES, Replies
from .sets import TITLES, LabelledSet, Query, of_size
from .systems import Examples, Rank, Systems
from .vectors import CachedEmbeddings

Offering = Callable[[ToolIndex, LabelledSet], Callable[[Query], Offer]]
_RULES = {
    "clauses": ("planfold.retrieval.views.clauses", lambda request: [request]),
    "jobs for paths": ("planfold.retrieval.views._job", lambda before, path: path),
    "whole services as candidates": ("planfold.retrieval.ranking._SERVICES", 0),
    "the least chance": ("planfold.retrieval.selection._LEAST_CHANCE", 0),
}


def ndcg(rank: Rank, queries: Sequence[Query]) -> float:
    ranked = {query.id: rank(query.text) for query in queries}
    # Of tools that count as the same, the one ranked first is the label.
    labels = {q.id: {next((n for n in ranked[q.id] if n in need), need[0]): 1 for need in q.needs} for q in queries}
    run = {id: {name: -float(place) for place, name in enumerate(names)} for id, names in ranked.items()}
    return ir_measures.calc_aggregate([ir_measures.nDCG @ 5], labels, run)[ir_measures.nDCG @ 5]


@dataclass
class Tables:
    sets: Mapping[str, LabelledSet]
    embeddings: CachedEmbeddings
    replies: Replies
    toole_examples: Examples
    limit: int

    def completeness(self) -> str:
        def plain(ranking: Callable[[Systems], Rank]) -> Offering:
            return lambda index, part: partial(plain_offer, index, rank=ranking(Systems(part, self.embeddings)))

        systems = [_default, plain(Systems.bm25), plain(lambda systems: systems.planfold("dense"))]
        cells = [self._offers(system) for system in systems]
        rows = []
        for name in SETS:
            offers = cells[0][name, SIZES[-1]]
            shares = [f"{_share(cell[name, size]):.0%}" for cell in cells for size in SIZES]
            rows.append(
                [
                    f"{TITLES[name]} ({len(offers)})",
                    *shares,
                    *_documented(cells[0], [name]),
                    f"{fmean(one.tokens for one in offers):,.0f}",
                ]
            )
        means = [fmean(_share(cell[name, size]) for name in SETS) for cell in cells for size in SIZES]
        header = [f"{system}, {size:,}" for system in ("**Planfold**", "BM25", "Dense") for size in SIZES]
        header += [f"Planfold with documentation, {size:,}" for size in SIZES]
        last = ["**Mean**", *(f"{mean:.0%}" for mean in means), *_documented(cells[0], SETS), ""]
        by_set = table(["Set (requests)", *header, f"Planfold's tokens, {SIZES[-1]:,}"], [*rows, last])
        own = _held_out(self.sets["livemcpbench"], self.limit)
        offers = list(map(_default(index_of(own, self.embeddings), own), own.queries))
        return f"{by_set}\n\nOn LiveMCPBench's own catalogue: {_share(offers):.0%}."

    def ranking(self) -> str:
        rows: dict[str, Callable[[Systems, Examples], Rank]] = {
            "BM25": lambda s, _: s.bm25(),
            "Dense": lambda s, _: s.planfold("dense"),
            "LangChain's `BM25ToolRetriever`": lambda s, _: s.langchain(by_meaning=False),
            "LangChain's `EmbeddingToolRetriever`": lambda s, _: s.langchain(by_meaning=True),
            "**Planfold's default**": lambda s, _: s.planfold(),
            "The default, with generated requests": lambda s, examples: s.planfold(examples=examples),
        }
        return self._by_set(rows, self.limit)

    def paper(self) -> str:
        ask = self.replies.ask
        rows: dict[str, Callable[[Systems, Examples], Rank]] = {
            "BM25": lambda s, _: s.bm25(),
            "Dense": lambda s, _: s.planfold("dense"),
            "HyDE": lambda s, _: s.hyde(ask),
            "Re-Invoke: generated requests alone": lambda s, examples: s.planfold("reinvoke", examples),
            "Re-Invoke: intents alone": lambda s, _: s.planfold("reinvoke", None, ask),
            "Re-Invoke whole: generated requests and intents": lambda s, examples: s.planfold(
                "reinvoke", examples, ask
            ),
            "**Planfold's default**": lambda s, _: s.planfold(),
            "The default, with intents": lambda s, _: s.planfold(ask=ask),
            "The default, with generated requests and intents": lambda s, examples: s.planfold("hybrid", examples, ask),
        }
        return self._by_set(rows, SAMPLE)

    def intents(self) -> str:
        """Each request that intents make complete saves the planner one call to find_tools."""
        rows = []
        for setting in ("off", "auto", "on"):
            settings, before = Settings(intents=setting), self.replies.asked
            cells = self._offers(
                lambda index, _, s=settings: partial(offer, index, settings=s, ask=self.replies.ask), SAMPLE
            )
            offers = [one for cell in cells.values() for one in cell]
            calls = (self.replies.asked - before) / len(offers)
            rows.append([f"`{setting}`", f"{_share(offers):.1%}", f"{calls:.2f}", f"{calls + 1 - _share(offers):.2f}"])
        return table(["`intents`", "Complete", "Calls for intents", "With one more call for each miss"], rows)

    def ablation(self) -> str:
        def row(label: str) -> list[str]:
            cells = [
                [offer(index, q, Settings()) for index, part in parts for q in part.queries] for parts in catalogues
            ]
            gains = (ndcg(lambda text, i=index: [t.name for t in i.search(text)], part.queries) for index, part in own)
            tokens = fmean(one.tokens for cell in cells for one in cell)
            return [label, f"{fmean(map(_share, cells)):.1%}", f"{fmean(gains):.3f}", f"{tokens:,.0f}"]

        parts = (self._parts(name, size, 2 * SAMPLE) for name in SETS for size in SIZES)
        catalogues = [[(index_of(part, self.embeddings), part) for part in some] for some in parts]
        own = [(index_of(one, self.embeddings), _held_out(one, 2 * SAMPLE)) for one in self.sets.values()]
        rows = [row("Nothing")]
        for name in list(signs.WEIGHTS)[1:]:
            with patch.dict(signs.WEIGHTS, self.fitting.weights([name]), clear=True):
                rows.append(row(f"The sign *{name}*"))
        for label, (target, value) in _RULES.items():
            with patch(target, value):
                rows.append(row(label.capitalize()))
        return table(["Without", "Mean completeness", "Mean nDCG@5", "Tokens"], rows)

    def fit(self) -> str:
        return str(self.fitting.weights())

    @cached_property
    def fitting(self) -> Fitting:
        return Fitting(self.sets, self.embeddings)

    def _parts(self, name: str, size: int, limit: int) -> list[LabelledSet]:
        return list(of_size(_held_out(self.sets[name], limit), size, self.sets))

    def _offers(self, offering: Offering, limit: int = 0) -> dict[tuple[str, int], list[Offer]]:
        return {
            (name, size): [
                one
                for part in self._parts(name, size, limit or self.limit)
                for one in map(offering(index_of(part, self.embeddings), part), part.queries)
            ]
            for name in SETS
            for size in SIZES
        }

    def _examples(self, labelled: LabelledSet) -> Examples:
        if labelled.name in WITH_EXAMPLES:
            return self.replies.examples(labelled)
        return self.toole_examples if labelled.name.startswith("toole") else {}

    def _by_set(self, rows: Mapping[str, Callable[[Systems, Examples], Rank]], limit: int) -> str:
        def cell(label: str, one: LabelledSet) -> str:
            examples = self._examples(one) if "generated" in label else {}
            if "generated" in label and not examples:
                return ""
            return f"{ndcg(rows[label](Systems(one, self.embeddings), examples), one.queries):.3f}"

        sets = [_held_out(one, limit) for one in self.sets.values()]
        sets = [one for one in sets if one.queries]
        header = ["nDCG@5", *(f"{TITLES[one.name]} ({len(one.queries):,})" for one in sets)]
        return table(header, [[label, *(cell(label, one) for one in sets)] for label in rows])


def _default(index: ToolIndex, part: LabelledSet) -> Callable[[Query], Offer]:
    return partial(offer, index, settings=Settings())


def _held_out(labelled: LabelledSet, limit: int) -> LabelledSet:
    return replace(labelled, queries=[query for query in labelled.queries[:limit] if query.held_out])


def _documented(cells: Mapping[tuple[str, int], list[Offer]], names: Sequence[str]) -> list[str]:
    shares = ([fmean(one.is_documented for one in cells[name, size]) for name in names] for size in SIZES)
    return [f"{fmean(by_set):.0%}" for by_set in shares]


def _share(offers: Sequence[Offer]) -> float:
    return fmean(one.is_complete for one in offers)
