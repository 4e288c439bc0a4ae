"""Nearest tools by meaning, on FAISS."""

import faiss
import numpy as np
from numpy.typing import NDArray

from .embedder import Vectors, unit

Rows = NDArray[np.int64]

EXACT_UP_TO = 8000
"""In a larger catalogue, the signs of the vectors' components pick a shortlist, which is then scored exactly."""
_SHORTLIST = 600
_CENTRED_FROM = 20  # Fewer tools have no typical one.


class DenseIndex:
    def __init__(self, vectors: Vectors, *, centred: bool) -> None:
        """Centring takes out what all tools have in common, which would let a vague tool match every request."""
        if centred and len(vectors) >= _CENTRED_FROM:
            vectors -= 0.9 * vectors.mean(0)
            unit(vectors)
        self.vectors = vectors
        self._exact = faiss.IndexFlatIP(vectors.shape[1]) if len(vectors) <= EXACT_UP_TO else None
        self._signs = faiss.IndexBinaryFlat(8 * -(-vectors.shape[1] // 8))
        if self._exact:
            self._exact.add(vectors)  # type: ignore[call-arg]  # FAISS replaces its methods at import.
        else:
            self._signs.add(np.packbits(vectors > vectors.mean(0), axis=1))  # type: ignore[call-arg]

    def nearest(self, queries: Vectors, count: int) -> Rows:
        """Rows among which each query's `count` best are, in no order."""
        # Threads cost more to wake than so small a search takes. The setting is the calling thread's own.
        threads = faiss.omp_get_max_threads()
        faiss.omp_set_num_threads(1)
        try:
            if self._exact:
                _, rows = self._exact.search(queries, min(count, len(self.vectors)))  # type: ignore[call-arg]
            else:
                signs, count = np.packbits(queries > 0, axis=1), min(max(count, _SHORTLIST), len(self.vectors))
                _, rows = self._signs.search(signs, count)  # type: ignore[call-arg]
        finally:
            faiss.omp_set_num_threads(threads)
        return np.unique(rows)

    def similarity(self, queries: Vectors, rows: Rows) -> Vectors:
        return np.einsum("qd,td->qt", queries, self.vectors[rows])  # Not BLAS, for the same reason.
