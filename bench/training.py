"""Multi-PV LoRA on Qwen3-0.6B's shape: lora-train beside PyTorch with PEFT.

Both get the same random weights, adapter and records: 8 positions a step, each a shared instruction of 25
tokens, 52 tokens of its own and 3 answers of 5. Their first losses must agree.
"""

import hashlib
import json
import math
import os
import random
import shutil
import statistics
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

ROOT = Path(__file__).resolve().parent.parent
WORK = ROOT / "build/bench"
MODEL, ADAPTER, RECORDS = WORK / "model", WORK / "adapter", WORK / "tokens.jsonl"
PEER = [sys.executable, str(ROOT / "bench/peer.py")]
POSITIONS, ROUNDS, OUR_STEPS = 8, 5, 2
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


@dataclass
class Side:
    name: str
    seconds: list[float] = field(default_factory=list)  # a step's, in each round
    gib: float = 0
    first_loss: float = math.nan

    def finish(self, process: subprocess.Popen[bytes]) -> None:
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"{self.name} failed")
        self.gib = max(self.gib, usage.ru_maxrss / 2**20)


def our_round(side: Side) -> None:
    """A whole run, whose first step warms up."""
    shutil.rmtree(WORK / "run", ignore_errors=True)
    command = [ROOT / "bin/lora-train", "--model", MODEL, "--adapter", ADAPTER, "--out", WORK / "run"]
    options = ["--max-steps", str(1 + OUR_STEPS), *side.name.split()[1:]]
    with subprocess.Popen([*map(str, command), *options, str(RECORDS)], stdout=subprocess.PIPE) as process:
        assert process.stdout
        first, *steps = (json.loads(line) for line in process.stdout)
        side.finish(process)
    side.first_loss = first["loss"]
    side.seconds.append(statistics.mean(step["seconds"] for step in steps))


def peer_step(process: subprocess.Popen[bytes]) -> Any:
    assert process.stdin and process.stdout
    process.stdin.write(b"\n")
    return json.loads(process.stdout.readline() or sys.exit("PyTorch failed; it needs about 17 GiB"))


def race(peer: Side, ours: list[Side]) -> None:
    """They take turns, so that both meet the same changes in the machine's speed."""
    command = [*PEER, "train", str(MODEL), str(ADAPTER), str(RECORDS)]
    pipe = subprocess.PIPE
    with subprocess.Popen(
        command, bufsize=0, stdin=pipe, stdout=pipe, env=os.environ | KEEP_MEMORY
    ) as process:
        assert process.stdin
        peer.first_loss = peer_step(process)["loss"]
        for number in range(ROUNDS):
            print(f"== round {number + 1} of {ROUNDS}", file=sys.stderr)
            peer.seconds.append(peer_step(process)["seconds"])
            for side in ours:
                our_round(side)
        process.stdin.close()
        peer.finish(process)


def main() -> None:
    prepare()
    peer, ours = Side("PyTorch with PEFT"), [Side("lora-train"), Side("lora-train --recompute")]
    race(peer, ours)
    print(f"\n{'':24}{'s/step':>8}{'positions/h':>13}{'peak GiB':>10}{'first loss':>12}   ratio (range)")
    ratios = {}
    for side in [peer, *ours]:
        seconds = statistics.median(side.seconds)
        rounds = [theirs / own for theirs, own in zip(peer.seconds, side.seconds, strict=True)]
        ratios[side.name] = statistics.median(rounds)
        figures = f"{seconds:8.2f}{3600 * POSITIONS / seconds:13.0f}{side.gib:10.2f}{side.first_loss:12.4f}"
        print(f"{side.name:24}{figures}   {ratios[side.name]:.2f} ({min(rounds):.2f}-{max(rounds):.2f})")
    if not all(abs(side.first_loss / peer.first_loss - 1) < 0.01 for side in ours):
        sys.exit("The losses differ, so these did not do the same work.")
    met = ratios["lora-train"] >= TARGET_RATIO and ours[0].gib <= TARGET_GIB
    print(f"The target, {TARGET_RATIO}x within {TARGET_GIB} GiB, is {'met' if met else 'MISSED'}.")


main()
