"""The rankings that are compared. Each is made for one set, and gives a request's best tools by name."""

import warnings
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
from langchain.agents.middleware import BM25ToolRetriever, EmbeddingToolRetriever

from planfold.configs import Settings
from planfold.retrieval import ToolIndex
from planfold.retrieval.documents import documentation
from planfold.retrieval.finder import Need
from planfold.retrieval.lexical import Bm25, pack
from planfold.retrieval.replies import Ask
from planfold.retrieval.text import terms
from planfold.tools.core.catalogue import Catalogue

from .replies import hyde_prompt
from .sets import LabelledSet
from .vectors import CachedEmbeddings

Rank = Callable[[str], list[str]]
Examples = Mapping[str, Sequence[str]]
DEPTH = 60


class Systems:
    def __init__(self, labelled: LabelledSet, embeddings: CachedEmbeddings) -> None:
        self._tools, self._embeddings = labelled.tools, embeddings
        self._names = [tool.name for tool in self._tools]

    def planfold(self, method: Any = "hybrid", examples: Examples | None = None, ask: Ask | None = None) -> Rank:
        settings = Settings(retrieval=method, intents="on" if ask else "off")
        own = {name: examples[name] for name in self._names if examples and name in examples}
        index = ToolIndex(self._tools, embeddings=self._embeddings, examples=own, settings=settings)
        return lambda request: [choice.spec.name for choice in index._explain(Need(request), DEPTH, settings, ask)]

    def bm25(self) -> Rank:
        words = Bm25([pack(terms(documentation(spec))) for spec in Catalogue(self._tools)])
        return lambda request: self._best(words.scores(terms(request)))

    def hyde(self, ask: Ask) -> Rank:
        dense = self.planfold("dense")
        return lambda request: dense(ask(hyde_prompt(request)))

    def langchain(self, by_meaning: bool) -> Rank:
        with warnings.catch_warnings(action="ignore"):  # Both are marked as beta.
            peer: Any = EmbeddingToolRetriever(self._embeddings, k=DEPTH) if by_meaning else BM25ToolRetriever(k=DEPTH)
        return lambda request: [hit.tool.name for hit in peer.retrieve(request, self._tools, None)]

    def _best(self, scores: np.ndarray) -> list[str]:
        return [self._names[row] for row in np.argsort(-scores, kind="stable")[:DEPTH]]
