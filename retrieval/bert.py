"""BERT's forward pass in numpy, for embedders that are published without an ONNX file."""

from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from safetensors.numpy import load_file

Floats = NDArray[np.float32]


class Bert:
    def __init__(self, weights: Path, config: dict[str, Any]) -> None:
        self.weights = {name.removeprefix("bert."): tensor for name, tensor in load_file(weights).items()}
        self.layers, self.heads = config["num_hidden_layers"], config["num_attention_heads"]
        self.epsilon = config["layer_norm_eps"]

    def __call__(self, ids: list[int], segments: list[int]) -> Floats:
        """One vector for each token of one text."""
        x = self.weights["embeddings.word_embeddings.weight"][ids].astype(np.float32)
        x += self.weights["embeddings.position_embeddings.weight"][: len(ids)]
        x += self.weights["embeddings.token_type_embeddings.weight"][segments]
        x = self._normalize(x, "embeddings")
        for number in range(self.layers):
            layer = f"encoder.layer.{number}"
            attended = self.linear(self._attend(x, f"{layer}.attention.self"), f"{layer}.attention.output.dense")
            x = self._normalize(x + attended, f"{layer}.attention.output")
            hidden = _gelu(self.linear(x, f"{layer}.intermediate.dense"))
            x = self._normalize(x + self.linear(hidden, f"{layer}.output.dense"), f"{layer}.output")
        return x

    def linear(self, x: Floats, name: str) -> Floats:
        return x @ self.weights[f"{name}.weight"].T + self.weights[f"{name}.bias"]

    def _attend(self, x: Floats, name: str) -> Floats:
        query, key, value = (
            self.linear(x, f"{name}.{part}").reshape(len(x), self.heads, -1).swapaxes(0, 1)
            for part in ("query", "key", "value")
        )
        scores = query @ key.swapaxes(1, 2) / query.shape[-1] ** 0.5
        shares = np.exp(scores - scores.max(-1, keepdims=True))
        return (shares / shares.sum(-1, keepdims=True) @ value).swapaxes(0, 1).reshape(x.shape)

    def _normalize(self, x: Floats, name: str) -> Floats:
        x = (x - x.mean(-1, keepdims=True)) / np.sqrt(x.var(-1, keepdims=True) + self.epsilon)
        return x * self.weights[f"{name}.LayerNorm.weight"] + self.weights[f"{name}.LayerNorm.bias"]


def _gelu(x: Floats) -> Floats:
    # numpy has no erf. This is the usual approximation, within 0.001 of it.
    return (0.5 * x * (1 + np.tanh(0.7978845608 * (x + 0.044715 * x * x * x)))).astype(np.float32, copy=False)
