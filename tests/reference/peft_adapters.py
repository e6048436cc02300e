"""Writes tests/fixtures/peft/: PEFT's own adapters with token rows for the tiny models, and their scores.

tools/setup.sh bench && build/venv-bench/bin/python tests/reference/peft_adapters.py
"""

import json
import shutil
import sys
import tempfile
from pathlib import Path

import chess
import peft
import torch
from safetensors.torch import load_file, save_file
from tokenizers import AddedToken, Tokenizer
from transformers import AutoModelForCausalLM

TESTS = Path(__file__).resolve().parent.parent
FIXTURES = TESTS / "fixtures/peft"
sys.path.append(str(TESTS / "support"))
import tiny_model  # noqa: E402

FEN = "7k/8/8/8/8/8/P7/K7 w - - 0 1"
TEMPLATE = (TESTS / "fixtures/pytorch/prompt.txt").read_text().rstrip()
NEW_TOKENS = ["8/8/", " a2a4", " a1b1", *(f"<unused{i}>" for i in range(8))]  # more than llama3's spare rows
BOTH = ["embed_tokens", "lm_head"]


def cases(seen):
    """Each case's model and options. `seen` is some ids of the prompt and of an answer, out of order."""
    return {
        "tied-rows": ("llama3", {"trainable_token_indices": seen["llama3"]}),
        "untied-rows": ("llama", {"trainable_token_indices": seen["llama"]}),
        "untied-both-rows": (
            "llama",
            {"trainable_token_indices": dict(zip(BOTH, (seen["llama"][:2], seen["llama"][1:]), strict=True))},
        ),
        "saved-embedding": ("llama3", {"modules_to_save": BOTH[:1]}),
        "saved-both": ("llama3", {"modules_to_save": BOTH}),
        "saved-tied": ("llama3", {"modules_to_save": BOTH, "ensure_weight_tying": True}),
        "own-tokens": ("llama3", {}),
    }


def write_adapter(folder, base, options, tokenizer):
    torch.manual_seed(2026)
    model = AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32)
    if not options:
        first = tokenizer.get_vocab_size()
        tokenizer.add_tokens([AddedToken(text, normalized=False) for text in NEW_TOKENS])
        assert tokenizer.get_vocab_size() > model.config.vocab_size
        model.resize_token_embeddings(tokenizer.get_vocab_size())
        options = {"trainable_token_indices": list(range(first, tokenizer.get_vocab_size()))}
    model = peft.get_peft_model(model, peft.LoraConfig(task_type="CAUSAL_LM", r=2, **options))
    with torch.no_grad():
        for parameter in model.parameters():
            if parameter.requires_grad:
                parameter += 0.3 * torch.randn_like(parameter)
    model.save_pretrained(folder)
    (folder / "README.md").unlink()
    weights, config = folder / "adapter_model.safetensors", folder / "adapter_config.json"
    save_file({name: tensor.bfloat16() for name, tensor in load_file(weights).items()}, weights)
    config.write_text(json.dumps(json.loads(config.read_text()) | {"base_model_name_or_path": None}) + "\n")


@torch.no_grad()
def scores_of(folder, base, tokenizer):
    model = AutoModelForCausalLM.from_pretrained(base, dtype=torch.float32)
    end = model.config.eos_token_id[0]
    if tokenizer.get_vocab_size() > model.config.vocab_size:
        model.resize_token_embeddings(tokenizer.get_vocab_size())
        tokenizer.save(str(folder / "tokenizer.json"), pretty=False)
    model, prompt = (
        peft.PeftModel.from_pretrained(model, folder),
        tokenizer.encode(TEMPLATE.format(fen=FEN)).ids,
    )
    for move in chess.Board(FEN).legal_moves:
        answer = [*tokenizer.encode(f" {move}", add_special_tokens=False).ids, end]
        logits = model(torch.tensor([prompt + answer])).logits[0, len(prompt) - 1 : -1]
        yield {
            "move": move.uci(),
            "logprob": round(logits.log_softmax(-1)[range(len(answer)), answer].sum().item(), 5),
        }


def main():
    shutil.rmtree(FIXTURES, ignore_errors=True)
    expected, seen = [], {}
    with tempfile.TemporaryDirectory() as scratch:
        for family in ("llama", "llama3"):
            tiny_model.write(family, f"{scratch}/{family}")
            tokenizer = Tokenizer.from_file(f"{scratch}/{family}/tokenizer.json")
            ids = tokenizer.encode("8/ a2a4", add_special_tokens=False).ids
            seen[family] = sorted(set(ids), reverse=True)
        for name, (family, options) in cases(seen).items():
            base = f"{scratch}/{family}"
            tokenizer = Tokenizer.from_file(f"{base}/tokenizer.json")
            write_adapter(FIXTURES / name, base, options, tokenizer)
            scores = list(scores_of(FIXTURES / name, base, tokenizer))
            expected.append({"model": family, "adapter": name, "fen": FEN, "scores": scores})
    (FIXTURES / "expected.jsonl").write_text("".join(json.dumps(record) + "\n" for record in expected))


main()
