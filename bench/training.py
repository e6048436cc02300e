"""Multi-PV LoRA on Qwen3-0.6B's shape: lora-train beside PyTorch with PEFT.

Both get the same random weights, adapter and records: 8 positions a step, each a shared instruction of 25
tokens, 52 tokens of its own and 3 answers of 5. Their first losses must agree.
"""

import hashlib
import json
import os
import random
import shutil
import statistics
import subprocess
import sys
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "build/bench"
MODEL, ADAPTER, RECORDS = WORK / "model", WORK / "adapter", WORK / "tokens.jsonl"
PEER = [sys.executable, str(ROOT / "bench/peer.py")]
POSITIONS, OUR_STEPS, PEER_STEPS = 8, 6, 3
TARGET_RATIO, TARGET_GIB = 4, 3
# Without these, glibc hands memory back between steps and PyTorch pays to fault it in again.
KEEP_MEMORY = {"MALLOC_MMAP_MAX_": "0", "MALLOC_TRIM_THRESHOLD_": str(1 << 40)}


def prepare() -> None:
    if not (ADAPTER / "adapter_model.safetensors").exists():
        subprocess.run([*PEER, "create", str(MODEL), str(ADAPTER)], check=True)
    tokenizer = Path(shutil.copy(ROOT / "tests/fixtures/tokenizers/qwen/tokenizer.json", MODEL))
    common = {"token_version": 1, "objective": "multipv", "template": "{fen}"}
    common["tokenizer"] = hashlib.sha256(tokenizer.read_bytes()).hexdigest()
    rng = random.Random(2026)

    def ids(count: int) -> list[int]:
        return [rng.randrange(1, 150000) for _ in range(count)]

    instruction = ids(25)
    with RECORDS.open("w") as file:
        for _ in range(POSITIONS):
            answers = [{"move": f"a{i}b{i}", "ids": [*ids(4), 0], "score_cp": -30 * i} for i in (1, 2, 3)]
            print(json.dumps(common | {"prompt_ids": instruction + ids(52), "answers": answers}), file=file)


def measure(name: str, command: list[str], environment: dict[str, str]) -> dict[str, Any]:
    """The command writes a record a step. The first step warms up, and the median of the others counts."""
    print(f"== {name}", file=sys.stderr)
    with subprocess.Popen(command, stdout=subprocess.PIPE, env=os.environ | environment) as process:
        assert process.stdout
        steps = [json.loads(line) for line in process.stdout]
        _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"{name} failed")
    seconds = statistics.median(step["seconds"] for step in steps[1:])
    return {"name": name, "seconds": seconds, "gib": usage.ru_maxrss / 2**20, "loss": steps[0]["loss"]}


def ours(*options: str) -> dict[str, Any]:
    shutil.rmtree(WORK / "run", ignore_errors=True)
    command = [ROOT / "bin/lora-train", "--model", MODEL, "--adapter", ADAPTER, "--out", WORK / "run"]
    command += ["--max-steps", str(OUR_STEPS), *options, RECORDS]
    return measure(" ".join(["lora-train", *options]), [str(word) for word in command], {})


def main() -> None:
    prepare()
    rows = [ours(), ours("--recompute")]
    command = [*PEER, "train", str(MODEL), str(ADAPTER), str(RECORDS), str(PEER_STEPS)]
    peer = measure("PyTorch with PEFT", command, KEEP_MEMORY)
    print(f"\n{'':24}{'s/step':>8}{'positions/h':>13}{'ratio':>8}{'peak GiB':>10}{'first loss':>12}")
    for row in [peer, *rows]:
        rate, ratio = 3600 * POSITIONS / row["seconds"], peer["seconds"] / row["seconds"]
        print(
            f"{row['name']:24}{row['seconds']:8.2f}{rate:13.0f}{ratio:7.1f}x{row['gib']:10.2f}{row['loss']:12.4f}"
        )
    if not all(abs(row["loss"] / peer["loss"] - 1) < 0.01 for row in rows):
        sys.exit("The losses differ, so these did not do the same work.")
    met = peer["seconds"] / rows[0]["seconds"] >= TARGET_RATIO and rows[0]["gib"] <= TARGET_GIB
    print(f"The target, {TARGET_RATIO}x within {TARGET_GIB} GiB, is {'met' if met else 'MISSED'}.")


main()
