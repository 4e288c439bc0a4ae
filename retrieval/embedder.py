"""From an embedder's name to unit vectors."""

import os
import re
from collections.abc import Sequence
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
            if as_queries:
                vectors = np.array(self._side_by_side(cleaned), np.float32)
            else:
                vectors = np.array(self.embeddings.embed_documents(cleaned), np.float32)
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
