"""Converts a Llama-architecture model with SmolLM's tokenizer to GGUF: convert.py FOLDER OUT.gguf

conda-forge's llama.cpp ships no converter, and upstream's needs PyTorch.
"""

import json
import sys
from pathlib import Path

import gguf
import numpy as np

folder = Path(sys.argv[1])
config = json.loads((folder / "config.json").read_text())
tokenizer = json.loads((folder / "tokenizer.json").read_text(encoding="utf-8"))
steps = [step["type"] for step in (tokenizer["pre_tokenizer"] or {}).get("pretokenizers", [])]
if config["model_type"] != "llama" or config.get("rope_scaling") or steps != ["Digits", "ByteLevel"]:
    sys.exit("Only the SmolLM2 family can be converted here. Pass any other model as a .gguf file.")

heads = config["num_attention_heads"]
kv_heads = config["num_key_value_heads"]
writer = gguf.GGUFWriter(sys.argv[2], "llama")
writer.add_context_length(config["max_position_embeddings"])
writer.add_embedding_length(config["hidden_size"])
writer.add_feed_forward_length(config["intermediate_size"])
writer.add_block_count(config["num_hidden_layers"])
writer.add_head_count(heads)
writer.add_head_count_kv(kv_heads)
writer.add_rope_dimension_count(config["hidden_size"] // heads)
writer.add_rope_freq_base(config["rope_theta"])
writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)

vocabulary = tokenizer["model"]["vocab"]
tokens = sorted(vocabulary, key=vocabulary.get)
special = {token["content"] for token in tokenizer["added_tokens"] if token["special"]}
writer.add_tokenizer_model("gpt2")
writer.add_tokenizer_pre("smollm")
writer.add_token_list(tokens)
writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in tokenizer["model"]["merges"]])
writer.add_bos_token_id(config["bos_token_id"])
writer.add_eos_token_id(config["eos_token_id"])
writer.add_add_bos_token(False)


def interleave(weights, count):
    """llama.cpp rotates neighbouring rows of a head, where transformers rotates its two halves."""
    return weights.reshape(count, 2, -1, weights.shape[1]).swapaxes(1, 2).reshape(weights.shape)


names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
file = np.memmap(folder / "model.safetensors", mode="r")
start = 8 + int.from_bytes(file[:8].tobytes(), "little")
for name, tensor in json.loads(file[8:start].tobytes()).items():
    if name == "__metadata__":
        continue
    if tensor["dtype"] != "BF16":
        sys.exit(f"{name} is {tensor['dtype']}, and only BF16 weights can be converted here.")
    first, last = tensor["data_offsets"]
    halves = file[start + first : start + last].view(np.uint16)
    weights = (halves.astype(np.uint32) << 16).view(np.float32).reshape(tensor["shape"])
    if "q_proj" in name:
        weights = interleave(weights, heads)
    if "k_proj" in name:
        weights = interleave(weights, kv_heads)
    stored = weights if weights.ndim == 1 else weights.astype(np.float16)
    writer.add_tensor(names.get_name(name, try_suffixes=(".weight",)), stored)

writer.write_header_to_file()
writer.write_kv_data_to_file()
writer.write_tensors_to_file()
writer.close()
