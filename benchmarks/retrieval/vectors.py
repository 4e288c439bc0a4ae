"""The default embedder with a cache on disk, so that each text of the sets is embedded once for all rows and runs."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from planfold.retrieval.encoder import LocalEmbeddings
from planfold.retrieval.store import FileStore, key_of

_A_WRITE = 500


class CachedEmbeddings(LocalEmbeddings):
    def __init__(self, file: Path) -> None:
        super().__init__("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx")
        self.store = FileStore(file)
        self.known: dict[bytes, bytes] = {}

    def encode(self, texts: list[str]) -> NDArray[np.float32]:
        keys = [key_of(text) for text in texts]
        self.known |= self.store.get([key for key in keys if key not in self.known])
        missing = list({key: text for key, text in zip(keys, texts, strict=True) if key not in self.known}.items())
        for start in range(0, len(missing), _A_WRITE):
            some = dict(missing[start : start + _A_WRITE])
            made = dict(zip(some, map(np.ndarray.tobytes, super().encode(list(some.values()))), strict=True))
            self.store.put(made)
            self.known |= made
        return np.array([np.frombuffer(self.known[key], np.float32) for key in keys])
