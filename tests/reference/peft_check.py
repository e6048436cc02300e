"""usage: peft_check.py ADAPTER POSITIONS

Checks a real model against PEFT, on every legal move of the positions: an adapter that lora-train made, in
FP32 and BF16, and a random one that PEFT makes for the same base. An adapter with piece tokens is checked
in FP32 instead, under AutoPeftModelForCausalLM and after merging. The script needs `tools/setup.sh bench`.
"""

import json
import subprocess
import sys
import tempfile
from pathlib import Path

import peft
import torch
from torch_chess import RecordReference, Reference

BIN = Path(__file__).resolve().parents[2] / "bin"


def records(program, *arguments):
    output = subprocess.run([BIN / program, *arguments], check=True, stdout=subprocess.PIPE).stdout
    return [json.loads(line) for line in output.splitlines()]


def our_scores(positions, precision, *options):
    played = records("gen-move", "--scores", "--precision", precision, *options, positions)
    return torch.tensor([s["logprob"] for r in played for s in sorted(r["scores"], key=lambda s: s["move"])])


def their_scores(positions, reference):
    fens = [json.loads(line)["fen"] for line in Path(positions).read_text().splitlines()]
    return torch.tensor([score for fen in fens for _, score in sorted(reference.scores(fen).items())])


def within(what, figure, limit):
    print(f"{what}: {figure:.2g} (at most {limit:.2g})")
    return figure <= limit


def differences(played, reference):
    """PyTorch's scores of the texts in gen-move's records, less gen-move's own."""
    tables = map(reference.scores, played)
    pairs = zip(played, tables, strict=True)
    return torch.tensor(
        [table[s["move"]] - s["logprob"] for record, table in pairs for s in record["scores"]]
    )


def check_added_tokens(adapter, positions):
    played = records("gen-move", "--scores", "--precision", "fp32", "--adapter", adapter, positions)
    packed = records(
        "tokenize-pack", "--model", base_of(adapter), "--prompt", template_of(adapter), positions
    )
    results = []
    with tempfile.TemporaryDirectory() as scratch:
        merged = f"{scratch}/merged"
        records("model-merge", "--adapter", adapter, "--out", merged, "--dtype", "fp32", "--skip-check")
        for what, folder in ("our adapter in PEFT", adapter), ("the merged model in transformers", merged):
            reference = RecordReference(folder)
            for record, tokens in zip(played, packed, strict=True):
                texts, best = {s["move"]: s["answer"] for s in record["scores"]}, tokens["answers"][0]
                assert (
                    reference.ids(record["prompt"] + texts[best["move"]])
                    == tokens["prompt_ids"] + best["ids"]
                )
            results.append(
                within(f"{what}, largest difference", differences(played, reference).abs().max(), 1e-3)
            )
    return all(results)


def base_of(adapter):
    return json.loads(Path(adapter, "adapter_config.json").read_text())["base_model_name_or_path"]


def template_of(adapter):
    return json.loads(Path(adapter, "chesspipe.json").read_text())["template"]


def main(adapter, positions):
    if Path(adapter, "tokenizer.json").exists():
        sys.exit(not check_added_tokens(adapter, positions))
    base, template = base_of(adapter), template_of(adapter)
    folder = records("model-get", base)[0]["folder"]
    exact = their_scores(positions, Reference(folder, template, adapter))
    plain = our_scores(positions, "fp32", "--model", base)
    print(
        f"{len(exact)} moves; the adapter moves their scores by {(exact - plain).abs().mean():.2g} on average"
    )
    error = our_scores(positions, "fp32", "--adapter", adapter) - exact
    results = [within("our adapter in PEFT, largest difference", error.abs().max(), 1e-3)]

    ours = our_scores(positions, "bf16", "--adapter", adapter) - exact
    theirs = their_scores(positions, Reference(folder, template, adapter, torch.bfloat16)) - exact
    results.append(within("our BF16 error over PyTorch's, root mean square", ours.norm() / theirs.norm(), 2))
    print(f"PyTorch's own is {theirs.square().mean().sqrt():.2g}")

    with tempfile.TemporaryDirectory() as made:
        torch.manual_seed(2026)
        lora = peft.LoraConfig(task_type="CAUSAL_LM", init_lora_weights=False)
        peft.get_peft_model(Reference(folder, template).model, lora).save_pretrained(made)
        Path(made, "prompt.txt").write_text(template)
        got = our_scores(positions, "fp32", "--adapter", made, "--prompt", f"{made}/prompt.txt")
        error = got - their_scores(positions, Reference(folder, template, made))
    print(f"PEFT's adapter moves the scores by {(got - plain).abs().mean():.2g} on average")
    results.append(within("PEFT's adapter here, largest difference", error.abs().max(), 1e-3))
    sys.exit(not all(results))


if __name__ == "__main__":
    main(*sys.argv[1:])
