"""usage: merge_check.py ADAPTER POSITIONS

Merges an adapter of lora-train's in both types, and runs each model card's own snippet in transformers. On
every legal move of the positions, its scores must be gen-move's, and as far from PEFT's as model-merge says.
It needs `tools/setup.sh bench`.
"""

import contextlib
import json
import sys
import tempfile
from pathlib import Path

import chess
import torch
from peft_check import our_scores, records, their_scores, within
from torch_chess import Reference
from transformers import AutoTokenizer


def snippet_scores(folder, fens):
    code = Path(folder, "README.md").read_text().split("\n```python\n")[-1].split("\n```\n")[0]
    names = {}
    with contextlib.chdir(folder):
        exec(code, names)
    prompt = names["model"].config.chesspipe["template"].format(fen=fens[0])
    assert AutoTokenizer.from_pretrained(folder).encode(prompt) == names["tokenizer"].encode(prompt)
    boards = map(chess.Board, fens)
    return torch.tensor([names["logprob"](b, m) for b in boards for m in sorted(b.legal_moves, key=str)])


def main(adapter, positions):
    base = json.loads(Path(adapter, "adapter_config.json").read_text())["base_model_name_or_path"]
    template = json.loads(Path(adapter, "chesspipe.json").read_text())["template"]
    fens = [json.loads(line)["fen"] for line in Path(positions).read_text().splitlines()]
    peft = their_scores(positions, Reference(records("model-get", base)[0]["folder"], template, adapter))
    results = []
    for dtype in ("fp32", "bf16"):
        with tempfile.TemporaryDirectory() as scratch:
            folder = f"{scratch}/merged"
            options = ["--adapter", adapter, "--out", folder, "--dtype", dtype, "--positions", positions]
            said = records("model-merge", *options)[0]["rounding"]
            theirs, ours = snippet_scores(folder, fens), our_scores(positions, "fp32", "--model", folder)
        moved = (theirs - peft).abs()
        print(
            f"{dtype}: {len(moved)} moves differ from PEFT's by {moved.mean():.2g}, at most {moved.max():.2g}"
        )
        results.append(within("  transformers against gen-move", (theirs - ours).abs().max(), 1e-3))
        results.append(
            within("  the reported mean is off by", abs(moved.mean() - said["mean_logprob_difference"]), 1e-3)
        )
        results.append(
            within(
                "  the reported largest is off by", abs(moved.max() - said["max_logprob_difference"]), 1e-3
            )
        )
        if dtype == "fp32":
            results.append(within("  transformers against PEFT", moved.max(), 1e-3))
    sys.exit(not all(results))


main(*sys.argv[1:])
