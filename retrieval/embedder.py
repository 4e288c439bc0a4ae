"""From an embedder's name to unit vectors."""

import os
import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

import numpy as np
from langchain_core.embeddings import Embeddings
from numpy.typing import NDArray

from ..configs import PlanfoldError, UsageError
from ..configs.secrets import error_text
from .encoder import LocalEmbeddings
from .text import clean

Vectors = NDArray[np.float32]

_NAMED = {
    "default": ("Xenova/all-MiniLM-L6-v2", "onnx/model_quantized.onnx"),
    "multilingual": ("sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2", "model.safetensors"),
}
# A token is at least a byte, so these hold in any script. OpenAI takes 8,192 tokens a text and 300,000 a request.
_TEXT_BYTES = 8000
_BATCH_BYTES = 290_000
_BATCH_TEXTS = 1000
_COHERE_TEXT_BYTES = 2048
_COHERE_BATCH_TEXTS = 96
_FORMS = "Use 'default', 'multilingual', a hub repo as 'owner/repo', a folder, or 'provider:name'."


class Embedder:
    """Any LangChain Embeddings. A name is checked here, but nothing is downloaded or called until it is needed."""

    def __init__(self, embeddings: Embeddings | str) -> None:
        if not isinstance(embeddings, str) and not hasattr(embeddings, "embed_documents"):
            raise UsageError(f"The embeddings must be an Embeddings or a name, not a {type(embeddings).__name__}.")
        self.embeddings = _named(embeddings) if isinstance(embeddings, str) else embeddings
        model = next(filter(None, (getattr(self.embeddings, f, None) for f in ("model", "model_id", "model_name"))), "")
        self.name = model if isinstance(model, str) and model else type(self.embeddings).__name__
        self.english_only = self.name == _NAMED["default"][0]
        is_cohere = "cohere" in f"{self.name} {type(self.embeddings).__name__}".lower()
        self._text_bytes = _COHERE_TEXT_BYTES if is_cohere and "v4" not in self.name else _TEXT_BYTES
        self._batch_texts = _COHERE_BATCH_TEXTS if is_cohere else _BATCH_TEXTS

    def understands(self, text: str) -> bool:
        """An English model maps all text in another script to much the same vector."""
        letters = [character for character in text if character.isalpha()]
        return not self.english_only or 2 * sum(character < "\u0250" for character in letters) >= len(letters)

    def documents(self, texts: Sequence[str]) -> Vectors:
        return self._embed(texts, as_queries=False)

    def queries(self, texts: Sequence[str]) -> Vectors:
        return self._embed(texts, as_queries=True)

    def _embed(self, texts: Sequence[str], as_queries: bool) -> Vectors:
        cleaned = [clean(text) for text in texts]
        try:
            if isinstance(self.embeddings, LocalEmbeddings):
                return self.embeddings.encode(cleaned)
            cleaned = [_shortened(text, self._text_bytes) or " " for text in cleaned]  # An empty one is refused.
            if as_queries:
                vectors = np.array(self._side_by_side(cleaned), np.float32)
            else:
                batches = _batches(cleaned, self._batch_texts)
                vectors = np.concatenate([np.array(self.embeddings.embed_documents(b), np.float32) for b in batches])
        except (PlanfoldError, UsageError):
            raise
        except Exception as error:
            raise PlanfoldError(
                f"The embedder {self.name} failed: {error_text(error)}. Check its name, key and address."
            ) from error
        if vectors.ndim != 2 or len(vectors) != len(texts) or not vectors.size or not np.isfinite(vectors).all():
            raise PlanfoldError(f"The embedder {self.name} did not give one finite vector for each text. Use another.")
        return unit(vectors)

    def _side_by_side(self, texts: list[str]) -> list[list[float]]:
        """Embeddings has no batch call for queries, and a hosted one would cost a round trip for each."""
        from langchain_core.runnables.config import ContextThreadPoolExecutor

        with ContextThreadPoolExecutor(8) as pool:
            return list(pool.map(self.embeddings.embed_query, texts))


def _shortened(text: str, most_bytes: int) -> str:
    """The end is kept too, since an example request stands after its tool's description."""
    data = text.encode()
    if len(data) <= most_bytes:
        return text
    end = most_bytes // 4
    return (data[: most_bytes - end - 1] + b" " + data[-end:]).decode(errors="ignore")


def _batches(texts: list[str], most_texts: int) -> Iterator[list[str]]:
    batch: list[str] = []
    size = 0
    for text in texts:
        length = len(text.encode())
        if len(batch) == most_texts or size + length > _BATCH_BYTES:
            yield batch
            batch = []
            size = 0
        batch.append(text)
        size += length
    yield batch


def unit(vectors: Vectors) -> Vectors:
    """Scales in place, since the matrix of a large catalogue is the largest thing in memory."""
    vectors /= np.maximum(np.sqrt(np.einsum("...i,...i", vectors, vectors)), 1e-12)[..., None]
    return vectors


def _named(name: str) -> Embeddings:
    if name in _NAMED:
        return LocalEmbeddings(*_NAMED[name])
    if (name and Path(name).expanduser().is_dir()) or re.fullmatch(r"\w[\w.-]*/[\w.-]+", name):
        return LocalEmbeddings(name)
    provider, _, model = name.partition(":")
    if not model:
        raise UsageError(f"Unknown embedder '{name}'. {_FORMS}")
    from langchain.embeddings import init_embeddings

    options = _openai_options() if provider == "openai" else {}
    try:
        return init_embeddings(model, provider=provider, **options)
    except Exception as error:  # A missing package, an unknown provider and a missing key each have their own type.
        raise UsageError(f"Cannot use the embedder '{name}': {' '.join(error_text(error).split())}") from error


def _openai_options() -> dict[str, Any]:
    base_url = os.environ.get("OPENAI_BASE_URL") or os.environ.get("OPENAI_API_BASE")
    key = os.environ.get("OPENAI_API_KEY")
    if not key and not base_url:
        raise UsageError("OPENAI_API_KEY is not set. Set it, set OPENAI_BASE_URL, or use the embedder 'default'.")
    # With the length check on, the client downloads a tokenizer and sends token ids, which other servers misread.
    return {"base_url": base_url, "api_key": key or "none", "check_embedding_ctx_length": False, "timeout": 60}
