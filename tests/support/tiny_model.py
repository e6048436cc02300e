"""usage: tiny_model.py llama|qwen3|qwen2|llama3|smoke FOLDER [BF16|F16|F32 [SHARDS]]

Writes a small model with seeded random weights and awkward sizes, and in FOLDER/adapter a PEFT adapter whose
B is not zero. The values in fixtures/pytorch were computed from exactly these numbers.
"""

import json
import random
import shutil
import sys
from pathlib import Path

import tensor_files

RANK = 3
# The first two vocabularies exceed one block of the chunked loss, and the end token is in the second block.
COMMON = {"hidden_act": "silu", "max_position_embeddings": 300, "num_hidden_layers": 2}
CONFIGS = {
    "llama": {
        "vocab_size": 4133,
        "hidden_size": 30,
        "intermediate_size": 43,
        "num_attention_heads": 3,
        "num_key_value_heads": 1,
        "rms_norm_eps": 1e-5,
        "rope_theta": 100000,
        "tie_word_embeddings": False,
        "eos_token_id": [4130, *range(300, 315)],
    },
    "qwen3": {
        "vocab_size": 4099,
        "hidden_size": 21,
        "intermediate_size": 37,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "head_dim": 18,
        "rms_norm_eps": 1e-6,
        "rope_parameters": {"rope_theta": 1e6, "rope_type": "default"},
        "tie_word_embeddings": True,
        "eos_token_id": [4098, *range(300, 315)],
    },
    "qwen2": {
        "vocab_size": 593,
        "hidden_size": 24,
        "intermediate_size": 19,
        "num_attention_heads": 4,
        "num_key_value_heads": 2,
        "rms_norm_eps": 1e-6,
        "rope_theta": 1e6,
        "sliding_window": 8,
        "use_sliding_window": False,
        "tie_word_embeddings": True,
        "eos_token_id": [590, *range(300, 315)],
    },
    "llama3": {
        "model_type": "llama",
        "vocab_size": 571,
        "hidden_size": 22,
        "intermediate_size": 19,
        "num_attention_heads": 2,
        "num_key_value_heads": 1,
        "head_dim": 16,
        "rms_norm_eps": 1e-5,
        "rope_theta": 500,
        "rope_scaling": {  # of eight frequencies, two are kept, two blended and four divided
            "rope_type": "llama3",
            "factor": 32.0,
            "low_freq_factor": 1.0,
            "high_freq_factor": 4.0,
            "original_max_position_embeddings": 96,
        },
        "tie_word_embeddings": True,
        "eos_token_id": [561, *range(300, 315)],
    },
}
# For the phases: a vocabulary large enough for the chunked loss to save memory, and a learnable end token.
SMOKE = {"vocab_size": 16384, "eos_token_id": 300}
TOKENIZERS = {"llama": "smol", "qwen3": "qwen", "qwen2": "qwen", "llama3": "llama3"}
WITH_TEXT = 560  # about the number of ids that the test tokenizers have


def projections(config):
    width, mlp = config["hidden_size"], config["intermediate_size"]
    dim = config.get("head_dim", width // config["num_attention_heads"])
    q, kv = dim * config["num_attention_heads"], dim * config["num_key_value_heads"]
    attention = {"q": [q, width], "k": [kv, width], "v": [kv, width], "o": [width, q]}
    feed = {"gate": [mlp, width], "up": [mlp, width], "down": [width, mlp]}
    return {
        f"model.layers.{layer}.{part}.{name}_proj": shape
        for layer in range(config["num_hidden_layers"])
        for part, shapes in (("self_attn", attention), ("mlp", feed))
        for name, shape in shapes.items()
    }


def draw(rng, shape, scale, centre=0):
    """Multiples of 1/64 below 4, which every type holds exactly."""
    count = shape[0] * (shape[1] if shape[1:] else 1)
    return shape, [round(64 * (centre + scale * (2 * rng.random() - 1))) / 64 for _ in range(count)]


def vocabulary(rng, config):
    """The rows of ids with no text are scaled down, so that the model mostly writes readable tokens."""
    width, rows = config["hidden_size"], config["vocab_size"]
    return [rows, width], draw(rng, [WITH_TEXT, width], 1)[1] + draw(rng, [rows - WITH_TEXT, width], 0.6)[1]


def biases(rng, config):
    biased = ("q_proj", "k_proj", "v_proj") if config["model_type"] == "qwen2" else ()
    shapes = projections(config).items()
    return {f"{name}.bias": draw(rng, shape[:1], 1.5) for name, shape in shapes if name.endswith(biased)}


def model_tensors(rng, config):
    width = [config["hidden_size"]]
    tensors = {"model.embed_tokens": vocabulary(rng, config), "model.norm": draw(rng, width, 0.5, 1)}
    if not config["tie_word_embeddings"]:
        tensors["lm_head"] = vocabulary(rng, config)
    for name, shape in projections(config).items():
        tensors[name] = draw(rng, shape, 0.45)
    norms = {"input_layernorm": width, "post_attention_layernorm": width}
    if config["model_type"] == "qwen3":
        norms |= {"self_attn.q_norm": [config["head_dim"]], "self_attn.k_norm": [config["head_dim"]]}
    for layer in range(config["num_hidden_layers"]):
        for name, shape in norms.items():
            tensors[f"model.layers.{layer}.{name}"] = draw(rng, shape, 0.5, 1)
    return {f"{name}.weight": tensor for name, tensor in tensors.items()} | biases(rng, config)


def write_weights(folder, tensors, dtype, shards):
    if shards == 1:
        tensor_files.save(folder / "model.safetensors", tensors, dtype)
        return
    files = {name: f"model-{i % shards + 1:05}-of-{shards:05}.safetensors" for i, name in enumerate(tensors)}
    for file in set(files.values()):
        tensor_files.save(folder / file, {n: t for n, t in tensors.items() if files[n] == file}, dtype)
    (folder / "model.safetensors.index.json").write_text(json.dumps({"metadata": {}, "weight_map": files}))


def write_adapter(rng, folder, config):
    tensors = {}
    for name, (outputs, inputs) in projections(config).items():
        tensors[f"base_model.model.{name}.lora_A.weight"] = draw(rng, [RANK, inputs], 0.25)
        tensors[f"base_model.model.{name}.lora_B.weight"] = draw(rng, [outputs, RANK], 0.2)
    folder.mkdir(exist_ok=True)
    tensor_files.save(folder / tensor_files.WEIGHTS, tensors, "F32")
    adapter_config = {"peft_type": "LORA", "task_type": "CAUSAL_LM", "r": RANK, "lora_alpha": 5}
    adapter_config |= {
        "target_modules": "all-linear",
        "base_model_name_or_path": str(folder.parent.resolve()),
    }
    (folder / "adapter_config.json").write_text(json.dumps(adapter_config))


def write(family, folder, dtype="BF16", shards=1):
    folder, rng = Path(folder), random.Random(2026)
    family, changes = ("llama", SMOKE) if family == "smoke" else (family, {})
    config = {"model_type": family} | COMMON | CONFIGS[family] | changes
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "config.json").write_text(json.dumps(config, indent=1))
    tokenizers = Path(__file__).parent.parent / "fixtures/tokenizers"
    shutil.copy(tokenizers / TOKENIZERS[family] / "tokenizer.json", folder)
    write_weights(folder, model_tensors(rng, config), dtype, int(shards))
    write_adapter(rng, folder / "adapter", config)


if __name__ == "__main__":
    write(*sys.argv[1:])
