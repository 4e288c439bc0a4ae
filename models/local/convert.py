"""Converts a Llama-architecture safetensors checkpoint to a 4-bit GGUF file, without torch."""

import json
from collections.abc import Iterator
from pathlib import Path

import gguf
import numpy as np
from numpy.typing import NDArray
from tqdm import tqdm

_WIDTHS = {"BF16": np.uint16, "F16": np.float16, "F32": np.float32}


def read_tensors(path: Path) -> Iterator[tuple[str, NDArray[np.float32]]]:
    """Yield a safetensors file's float tensors. The `safetensors` package cannot give bfloat16 to numpy."""
    with path.open("rb") as file:
        header = json.loads(file.read(int.from_bytes(file.read(8), "little")))
        body = file.tell()
        for name, entry in header.items():
            if entry.get("dtype") not in _WIDTHS:
                continue
            start, end = entry["data_offsets"]
            file.seek(body + start)
            data = np.frombuffer(file.read(end - start), _WIDTHS[entry["dtype"]])
            if entry["dtype"] == "BF16":
                data = (data.astype(np.uint32) << 16).view(np.float32)
            yield name, data.astype(np.float32, copy=False).reshape(entry["shape"])


def convert_smollm(folder: Path, target: Path) -> None:
    """Write the SmolLM2 checkpoint in `folder` to `target`."""
    config = json.loads((folder / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    _describe_model(writer, config)
    _describe_tokenizer(writer, folder, config)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    tensors = read_tensors(folder / "model.safetensors")
    for name, weights in tqdm(tensors, "Converting", total=9 * config["num_hidden_layers"] + 2, disable=None):
        if name.endswith("q_proj.weight"):
            weights = _interleave_rotary(weights, config["num_attention_heads"])
        elif name.endswith("k_proj.weight"):
            weights = _interleave_rotary(weights, config["num_key_value_heads"])
        kind = _precision(name, weights)
        gguf_name = names.get_name(name, try_suffixes=(".weight",)) or name
        writer.add_tensor(gguf_name, gguf.quantize(weights, kind), raw_dtype=kind)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _precision(name: str, weights: NDArray[np.float32]) -> gguf.GGMLQuantizationType:
    if weights.ndim == 1:
        return gguf.GGMLQuantizationType.F32
    # The embedding doubles as the output layer, where 4 bits cost the most accuracy.
    return gguf.GGMLQuantizationType.Q8_0 if "embed_tokens" in name else gguf.GGMLQuantizationType.Q4_0


def _interleave_rotary(weights: NDArray[np.float32], heads: int) -> NDArray[np.float32]:
    """Transformers keeps each head's rotary pairs in two halves; llama.cpp keeps them side by side."""
    return weights.reshape(heads, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


def _describe_model(writer: gguf.GGUFWriter, config: dict) -> None:
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_vocab_size(config["vocab_size"])


def _describe_tokenizer(writer: gguf.GGUFWriter, folder: Path, config: dict) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    vocabulary = sorted(tokenizer["model"]["vocab"], key=tokenizer["model"]["vocab"].get)
    special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(vocabulary)
    writer.add_token_types([gguf.TokenType.CONTROL if t in special else gguf.TokenType.NORMAL for t in vocabulary])
    writer.add_token_merges([m if isinstance(m, str) else " ".join(m) for m in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads((folder / "tokenizer_config.json").read_bytes())["chat_template"])
