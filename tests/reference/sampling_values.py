"""Computes tests/fixtures/pytorch/sampling.json: with what probability the tiny llama and its adapter
write each text in the first position, under transformers' own temperature and top-k.

tools/setup.sh bench && build/venv-bench/bin/python tests/reference/sampling_values.py
"""

import json
import sys
import tempfile
from collections import Counter
from pathlib import Path

import torch
from torch_chess import Reference
from transformers import TemperatureLogitsWarper, TopKLogitsWarper

TESTS = Path(__file__).resolve().parent.parent
FIXTURES = TESTS / "fixtures/pytorch"
sys.path.append(str(TESTS / "support"))
import tiny_model  # noqa: E402


@torch.no_grad()
def continuations(reference, ids, tokens, temperature, top_k):
    logits = TemperatureLogitsWarper(temperature)(None, reference.model(torch.tensor([ids])).logits[:, -1])
    logits = TopKLogitsWarper(top_k)(None, logits) if top_k else logits
    for token, chance in enumerate(logits[0].double().softmax(0).tolist()):
        if token in reference.ends:
            yield [], chance
        elif tokens == 1:
            yield [token], chance
        elif chance:
            for rest, more in continuations(reference, [*ids, token], tokens - 1, temperature, top_k):
                yield [token, *rest], chance * more


def texts(reference, fen, *settings):
    """The texts whose probability is at least 1%."""
    chances = Counter()
    for ids, chance in continuations(reference, reference.prompt(fen), *settings):
        chances[reference.tokenizer.decode(ids, skip_special_tokens=False)] += chance
    return {text: round(chance, 6) for text, chance in chances.most_common() if chance >= 0.01}


def main():
    fen = json.loads((FIXTURES / "positions.jsonl").read_text().splitlines()[0])["fen"]
    with tempfile.TemporaryDirectory() as folder:
        tiny_model.write("llama", folder)
        reference = Reference(folder, (FIXTURES / "prompt.txt").read_text().rstrip(), f"{folder}/adapter")
        values = {"uncut": texts(reference, fen, 1, 2.0, 0), "top_3": texts(reference, fen, 2, 1.5, 3)}
    (FIXTURES / "sampling.json").write_text(json.dumps(values) + "\n")


main()
