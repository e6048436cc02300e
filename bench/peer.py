"""PyTorch's side of bench/training.py, at its best settings.

usage: peer.py create MODEL ADAPTER | train MODEL ADAPTER RECORDS

Training takes a step for each line of stdin, and writes a record for it.
"""

import json
import sys
import time
from pathlib import Path
from typing import Any

import peft
import torch
import transformers

# From the config.json of Qwen/Qwen3-0.6B-Base.
SHAPE = {
    "vocab_size": 151936,
    "hidden_size": 1024,
    "intermediate_size": 3072,
    "num_hidden_layers": 28,
    "num_attention_heads": 16,
    "num_key_value_heads": 8,
    "head_dim": 128,
    "tie_word_embeddings": True,
    "rope_parameters": {"rope_type": "default", "rope_theta": 1e6},
}


def create(model_folder: str, adapter_folder: str) -> None:
    torch.manual_seed(2026)
    config = transformers.Qwen3Config(**SHAPE, eos_token_id=0)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    model.save_pretrained(model_folder)
    lora = peft.LoraConfig(r=16, lora_alpha=32, target_modules="all-linear", task_type="CAUSAL_LM")
    peft.get_peft_model(model, lora).save_pretrained(adapter_folder)


def product_seconds(dtype: Any) -> float:
    """Of the forward product, which is the kinder one to BF16."""
    x, weight = torch.randn(512, 1024).to(dtype), torch.randn(3072, 1024).to(dtype)
    times = []
    for _ in range(4):
        began = time.perf_counter()
        torch.nn.functional.linear(x, weight)
        times.append(time.perf_counter() - began)
    return min(times)


def multipv_loss(model: Any, records: list[Any]) -> Any:
    """Logits are computed at the supervised places only, and the last token is never fed in."""
    ids = torch.tensor([r["prompt_ids"] + a["ids"] for r in records for a in r["answers"]])
    length = len(records[0]["answers"][0]["ids"])
    hidden = model.model(ids[:, :-1], use_cache=False).last_hidden_state[:, -length:].flatten(0, 1)
    losses = torch.nn.functional.cross_entropy(
        model.lm_head(hidden).float(), ids[:, -length:].flatten(), reduction="none"
    )
    sums = -losses.view(len(records), -1, length).sum(-1)
    teacher = torch.tensor([[a["score_cp"] / 100 for a in r["answers"]] for r in records]).softmax(-1)
    divergence = torch.nn.functional.kl_div(sums.log_softmax(-1), teacher, reduction="batchmean")
    return 0.5 * -sums[:, 0].mean() / length + 0.5 * divergence


def train(model_folder: str, adapter_folder: str, records_file: str) -> None:
    dtype = min((torch.float32, torch.bfloat16), key=product_seconds)
    versions = ", ".join(f"{m.__name__} {m.__version__}" for m in (torch, transformers, peft))
    print(f"{versions}; {dtype}, {torch.get_num_threads()} threads", file=sys.stderr)
    base = transformers.AutoModelForCausalLM.from_pretrained(model_folder, dtype=dtype)
    model = peft.PeftModel.from_pretrained(base, adapter_folder, is_trainable=True)
    records = [json.loads(line) for line in Path(records_file).read_text().splitlines()]
    parameters = [p for p in model.parameters() if p.requires_grad]
    optimizer = torch.optim.AdamW(parameters, lr=2e-4, weight_decay=0, fused=True)
    for _ in sys.stdin:
        began = time.perf_counter()
        loss = multipv_loss(base, records)
        loss.backward()
        torch.nn.utils.clip_grad_norm_(parameters, 1)
        optimizer.step()
        optimizer.zero_grad()
        print(json.dumps({"loss": loss.item(), "seconds": time.perf_counter() - began}), flush=True)


transformers.logging.disable_progress_bar()
if sys.argv[1] == "create":
    create(*sys.argv[2:])
else:
    train(*sys.argv[2:])
