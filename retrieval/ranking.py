"""Orders tools for several views of one request: the request itself, its clauses, its intents."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .dense import DenseIndex
from .embedder import Vectors
from .lexical import Bm25
from .text import terms

_CANDIDATES = 60  # For each view, by meaning and by words.
_WORD_WEIGHT = 0.075
_LEVELLING = 0.4  # How far a weak clause's best tool is lifted towards a strong clause's.


@dataclass(frozen=True)
class Hit:
    row: int
    score: float
    view: int
    """The view that it matches best."""
    by_words: bool = False


def rank_by_view(dense: DenseIndex, views: Vectors, count: int) -> list[Hit]:
    """Re-Invoke's order: every view's best tool comes before any view's second, and similarity breaks ties."""
    rows = dense.nearest(views, count)
    similarity = dense.similarity(views, rows)
    places = [
        (place, -similarity[view, column], view, int(rows[column]))
        for view, order in enumerate(np.argsort(-similarity, kind="stable")[:, :count])
        for place, column in enumerate(order)
    ]
    hits: dict[int, Hit] = {}
    for _, distance, view, row in sorted(places):
        hits.setdefault(row, Hit(row, -float(distance), view))
    return list(hits.values())[:count]


def rank_hybrid(
    dense: DenseIndex, words: Bm25, texts: Sequence[str], views: Vectors, count: int, by_meaning: Sequence[bool]
) -> list[Hit]:
    """The first view is the whole request. A tool's score is the mean of its match with that and with its best view."""
    wanted = min(max(count, _CANDIDATES), words.size)
    # A rare word's BM25 grows with the log of the catalogue's size.
    lexical = np.array([words.scores(terms(text)) for text in texts]) * (_WORD_WEIGHT / np.log(max(words.size, 20)))
    rows = np.union1d(dense.nearest(views, wanted), np.concatenate([_best(scores, wanted) for scores in lexical]))
    meaning = dense.similarity(views, rows) * np.where(by_meaning, 1, 0.2)[:, None]
    scores = meaning + lexical[:, rows]
    if len(texts) > 1:
        tops = scores[1:].max(1, keepdims=True)
        scores[1:] += _LEVELLING * (tops.max() - tops)
    total, best_view = (scores[0] + scores.max(0)) / 2, scores.argmax(0)
    return [
        Hit(int(rows[column]), float(total[column]), int(view), bool(lexical[view, rows[column]]))
        for column in np.argsort(-total, kind="stable")[:count]
        for view in [best_view[column]]
    ]


def _best(scores: np.ndarray, count: int) -> np.ndarray:
    matching = np.flatnonzero(scores)
    return matching if len(matching) <= count else matching[np.argpartition(-scores[matching], count)[:count]]
