"""Runs a sentence-transformers model on the CPU, without torch."""

import json
import os
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from threading import Lock

import numpy as np
from langchain_core.embeddings import Embeddings
from numpy.typing import NDArray

from ..configs import PlanfoldError, UsageError
from ..configs.secrets import error_text

_MAX_TOKENS = 128
_ONNX_FILES = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx")
_loading = Lock()


class LocalEmbeddings(Embeddings):
    """`model` is a hub repo or a folder. It is downloaded and loaded on first use, once in a process."""

    def __init__(self, model: str, weights: str | None = None) -> None:
        self.model, self.weights = model, weights

    def embed_documents(self, texts: list[str]) -> list[list[float]]:
        return self.encode(texts).tolist()

    def embed_query(self, text: str) -> list[float]:
        return self.encode([text])[0].tolist()

    def encode(self, texts: list[str]) -> NDArray[np.float32]:
        with _loading:
            encode = _load(self.model, self.weights)
        # One text at a time: a quantized model scales a batch as a whole, so a vector would depend on its neighbours.
        if len(texts) == 1:
            return encode(texts[0])[None]
        with ThreadPoolExecutor(min(os.cpu_count() or 1, 8)) as pool:
            return np.array(list(pool.map(encode, texts)))


@cache
def _load(model: str, weights: str | None) -> Callable[[str], NDArray[np.float32]]:
    from tokenizers import Tokenizer, Truncation

    tokenizer_file = _fetch(model, "tokenizer.json")
    file = _fetch(model, *([weights] if weights else [*_ONNX_FILES, "model.safetensors"]))
    try:
        editable = Tokenizer.from_file(tokenizer_file)
        editable.padding, editable.truncation = None, Truncation(_MAX_TOKENS)
        tokenizer = editable.compile()
        forward = _onnx(file) if file.suffix == ".onnx" else _safetensors(model, file)
    except (PlanfoldError, UsageError):
        raise
    except Exception as error:  # Each of the three libraries has its own types.
        raise PlanfoldError(f"Cannot load the embedder {model}: {error}. If {file} is damaged, delete it.") from error
    first_token = not weights and _pools_first_token(model)

    def encode(text: str) -> NDArray[np.float32]:
        tokens = tokenizer.encode(text)
        states = forward(tokens.ids, tokens.type_ids)
        vector = states[0] if first_token else states.mean(0)
        return vector / np.linalg.norm(vector)

    return encode


def _onnx(file: Path) -> Callable[[list[int], list[int]], NDArray[np.float32]]:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # Texts run side by side instead, and no idle thread spins.
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(file, options, providers=["CPUExecutionProvider"])
    names = [given.name for given in session.get_inputs()]

    def forward(ids: list[int], segments: list[int]) -> NDArray[np.float32]:
        inputs = {"input_ids": ids, "attention_mask": [1] * len(ids), "token_type_ids": segments}
        return np.asarray(session.run(None, {name: np.array([inputs[name]], np.int64) for name in names})[0])[0]

    return forward


def _safetensors(model: str, file: Path) -> Callable[[list[int], list[int]], NDArray[np.float32]]:
    from .bert import Bert

    config = json.loads(_fetch(model, "config.json").read_bytes())
    if (config.get("model_type"), config.get("hidden_act")) != ("bert", "gelu"):
        raise UsageError(
            f"The embedder {model} has no ONNX file and is not a plain BERT model. Name an ONNX export of it, "
            f"or install langchain-huggingface and use 'huggingface:{model}'."
        )
    return Bert(file, config)


def _pools_first_token(model: str) -> bool:
    try:
        return bool(json.loads(_fetch(model, "1_Pooling/config.json").read_bytes()).get("pooling_mode_cls_token"))
    except PlanfoldError:
        return False  # ONNX exports leave this file out, and most models take the mean.


def _fetch(model: str, *files: str) -> Path:
    """The first of `files` that the model has. One that is already on disk wins, so no network is needed."""
    folder = Path(model).expanduser()
    if folder.is_dir():
        if found := [folder / file for file in files if (folder / file).is_file()]:
            return found[0]
        raise PlanfoldError(f"The embedder's folder {model} has no {' or '.join(files)}.")
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    for file in files:
        if isinstance(cached := try_to_load_from_cache(model, file), str):
            return Path(cached)
    cause = ""
    for file in files:
        try:
            return Path(hf_hub_download(model, file))
        except Exception as error:
            cause = error_text(error).strip().partition("\n")[0]
    raise PlanfoldError(
        f"Cannot download {files[-1]} of the embedder {model} from Hugging Face: {cause} "
        "Check the name and the connection, or set `embeddings` to a folder that holds the model."
    )
