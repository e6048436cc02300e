"""usage: gguf_reader.py FILE FOLDER

Reads a GGUF file with the standard library, and prints its keys as JSON. It adds `errors`: for each tensor,
the largest difference from the merged F32 model in FOLDER, in units of the tensor's largest weight.
"""

import json
import math
import re
import struct
import sys
from pathlib import Path

import tensor_files

SCALARS = {4: "I", 5: "i", 6: "f", 7: "?"}
MODULES = {
    "token_embd": "model.embed_tokens",
    "output_norm": "model.norm",
    "output": "lm_head",
    "attn_norm": "input_layernorm",
    "ffn_norm": "post_attention_layernorm",
    "attn_output": "self_attn.o_proj",
    **{f"attn_{part}": f"self_attn.{part}_proj" for part in "qkv"},
    **{f"attn_{part}_norm": f"self_attn.{part}_norm" for part in "qk"},
    **{f"ffn_{part}": f"mlp.{part}_proj" for part in ("gate", "up", "down")},
}
stream = Path(sys.argv[1]).open("rb")  # noqa: SIM115


def take(layout):
    return struct.unpack(f"<{layout}", stream.read(struct.calcsize(f"<{layout}")))


def value(kind):
    if kind == 9:
        inner, count = take("IQ")
        return [value(inner) for _ in range(count)]
    return stream.read(take("Q")[0]).decode() if kind == 8 else take(SCALARS[kind])[0]


def elements(kind, count):
    if kind == 8:
        return [
            scale * byte for scale, *block in (take("e32b") for _ in range(count // 32)) for byte in block
        ]
    if kind == 30:
        return struct.unpack(f"<{count}f", b"".join(b"\0\0" + stream.read(2) for _ in range(count)))
    assert kind == 0
    return take(f"{count}f")


def expected(name, cols):
    """The folder's tensor. llama.cpp's llama rotates neighbours, so a head's halves are interleaved."""
    layer, module, kind = re.fullmatch(r"(?:blk\.(\d+)\.)?(\w+)\.(\w+)", name).groups()
    values = folder.pop(f"{f'model.layers.{layer}.' if layer else ''}{MODULES[module]}.{kind}")
    if keys["general.architecture"] != "llama" or module not in ("attn_q", "attn_k"):
        return values
    dim = keys["llama.attention.key_length"]
    rows = [values[i : i + cols] for i in range(0, len(values), cols)]
    pairs = (
        rows[head + i] + rows[head + dim // 2 + i]
        for head in range(0, len(rows), dim)
        for i in range(dim // 2)
    )
    return [x for pair in pairs for x in pair]


magic, version, tensor_count, key_count = take("4sIQQ")
assert (magic, version) == (b"GGUF", 3)
keys = {value(8): value(take("I")[0]) for _ in range(key_count)}
tensors = [(value(8), take(f"{take('I')[0]}Q"), *take("IQ")) for _ in range(tensor_count)]
start, folder = -(-stream.tell() // 32) * 32, tensor_files.load(f"{sys.argv[2]}/model.safetensors")
errors, types = {}, {}
for name, shape, kind, offset in tensors:
    assert stream.seek(-(-stream.tell() // 32) * 32) == start + offset
    got, types[name] = elements(kind, math.prod(shape)), kind
    if name == "rope_freqs.weight":
        keys[name] = got
        continue
    want = expected(name, shape[0])
    assert all(map(math.isfinite, got))
    errors[name] = max(abs(a - b) for a, b in zip(got, want, strict=True)) / max(map(abs, want))
assert not folder and len(stream.read()) < 32
print(json.dumps(keys | {"errors": errors, "types": types}))
