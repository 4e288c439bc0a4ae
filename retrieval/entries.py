"""Each tool's vector and search terms, computed once for its text, its examples and the embedder."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from .embedder import Embedder, Vectors, unit
from .lexical import pack
from .store import Store, key_of
from .text import spaced, terms

_RECIPE = "1"  # Part of every key, so that a change to what an entry holds cannot be misread.
_A_WRITE = 256
_PROBE = "Planfold tells embedders apart by what they make of this sentence."
_NAME_WEIGHT = 0.45
_EXAMPLE_WEIGHT = 0.25  # Of each example, against 1 for the documentation: a few poor ones cannot outweigh it.
_FULL_EXAMPLES = 10


@dataclass(frozen=True)
class Source:
    """What one entry is made from."""

    documentation: str
    examples: Sequence[str]


def read_entries(
    sources: Sequence[Source], method: str, embedder: Embedder, store: Store
) -> tuple[Vectors, list[bytes]]:
    """Entries that the store lacks are computed, and stored a few at a time, so an interrupted build keeps them."""
    identity, width = _identify(embedder, store)
    keys = [key_of(_RECIPE, method, identity, source.documentation, *source.examples) for source in sources]
    records = store.get(keys)
    missing = [row for row, key in enumerate(keys) if key not in records]
    batches = [missing[start : start + _A_WRITE] for start in range(0, len(missing), _A_WRITE)]
    if len(batches) > 1:
        from tqdm import tqdm

        batches = tqdm(batches, "Indexing tools", unit="tool", unit_scale=_A_WRITE, disable=None, leave=False)
    for rows in batches:
        some = [sources[row] for row in rows]
        made = {
            keys[row]: vector.astype("<f2").tobytes() + _search_terms(source)
            for row, source, vector in zip(rows, some, _embed(some, method, embedder), strict=True)
        }
        store.put(made)
        records |= made
    halves = np.frombuffer(b"".join(records[key][: 2 * width] for key in keys), "<f2")
    return halves.astype(np.float32).reshape(len(keys), width), [records[key][2 * width :] for key in keys]


def _identify(embedder: Embedder, store: Store) -> tuple[str, int]:
    """By what it computes, since a name can stand for different weights. Hosted models vary in the last digits."""
    probe = embedder.documents([_PROBE])[0]
    key = key_of("embedders", embedder.name, str(len(probe)))

    def twin(record: bytes | None) -> bytes | None:
        known = np.frombuffer(record or b"", "<f4").reshape(-1, len(probe))
        return next((vector.tobytes() for vector in known if vector @ probe > 0.995), None)

    if not (found := twin(store.get([key]).get(key))):
        store.update(key, lambda record: (record or b"") + (b"" if twin(record) else probe.astype("<f4").tobytes()))
        found = twin(store.get([key]).get(key)) or probe.tobytes()
    return key_of(embedder.name, found.hex()).hex(), len(probe)


def _embed(sources: Sequence[Source], method: str, embedder: Embedder) -> Vectors:
    groups = [_weighted_texts(source, method) for source in sources]
    vectors = embedder.documents([text for group in groups for text, _ in group])
    vectors *= np.array([weight for group in groups for _, weight in group], np.float32)[:, None]
    return unit(np.add.reduceat(vectors, np.cumsum([0, *map(len, groups[:-1])])))


def _weighted_texts(source: Source, method: str) -> list[tuple[str, float]]:
    name, _, rest = source.documentation.partition("\n")
    text = f"{spaced(name)}: {rest}"
    if method == "reinvoke" and source.examples:
        # Embedders cut a long text short, and the query must not be the part that is lost.
        return [(f"Documentation: {text[:400]} Query: {query}", 1) for query in source.examples]
    if method != "hybrid":
        return [(text, 1)]
    weight = _EXAMPLE_WEIGHT * min(1, _FULL_EXAMPLES / max(len(source.examples), 1))
    return [(text, 1), (spaced(name), _NAME_WEIGHT), *((example, weight) for example in source.examples)]


def _search_terms(source: Source) -> bytes:
    name, description, *parameters = source.documentation.split("\n")
    return pack(terms(f"{spaced(name)} {description}") * 2 + terms(" ".join([*parameters, *source.examples])))
