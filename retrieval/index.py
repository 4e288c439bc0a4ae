"""The searchable index of a tool catalogue."""

import threading
from collections.abc import Callable, Iterable, Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np
from langchain_core.embeddings import Embeddings
from langchain_core.language_models import BaseChatModel
from langchain_core.tools import BaseTool

from ..configs import Settings
from ..tools.catalogue import Catalogue
from .documents import documentation
from .embedder import Embedder, unit
from .lexical import Bm25, pack
from .text import clauses, spaced, terms


class ToolIndex:
    def __init__(
        self,
        tools: Iterable[BaseTool | Callable[..., Any]],
        model: BaseChatModel | str | None = None,
        embeddings: Embeddings | str | None = None,
        examples: Mapping[str, Sequence[str]] | None = None,
        path: str | Path | None = None,
        *,
        settings: Settings | None = None,
    ) -> None:
        self.settings = settings or Settings()
        self.catalogue = tools if isinstance(tools, Catalogue) else Catalogue(tools)
        self._embedder = Embedder(embeddings or self.settings.embeddings)
        self._examples = {spec.name: [*spec.examples, *(examples or {}).get(spec.name, ())] for spec in self.catalogue}
        self._lock = threading.Lock()

    def search(self, request: str, k: int = 5) -> list[BaseTool]:
        with self._lock:
            vectors, words = self._built
        views = [request, *clauses(request)]
        dense = _standard(self._embedder.queries(views) @ vectors.T)
        scores = dense + 0.25 * _standard(np.array([words.scores(terms(view)) for view in views]))
        return [self.catalogue[int(row)].tool for row in np.argsort(-scores[0] - scores.max(0))[:k]]

    def learn(self, request: str, tool_names: Iterable[str]) -> None:
        with self._lock:
            for name in tool_names:
                self._examples[name].append(request)
            self.__dict__.pop("_built", None)

    @cached_property
    def _built(self) -> tuple[np.ndarray, Bm25]:
        groups = [[f"{spaced(s.name)}: {documentation(s)}", *self._examples[s.name]] for s in self.catalogue]
        vectors = unit(np.array([self._embedder.documents(group).mean(0) for group in groups]))
        return vectors, Bm25([pack(terms(" ".join(group))) for group in groups])


def _standard(scores: np.ndarray) -> np.ndarray:
    return (scores - scores.mean(1, keepdims=True)) / (scores.std(1, keepdims=True) + 1e-9)
