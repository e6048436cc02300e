"""Multi-PV LoRA on Qwen3-0.6B's shape: lora-train beside PyTorch with PEFT. Run alone, it measures the CPU.

Both get the same random weights, adapter and records: 8 positions a step, each a shared instruction of 25
tokens, 52 tokens of its own and 3 answers of 5. Their first losses and gradient norms must agree.
"""

import hashlib
import json
import random
import statistics
import sys
import tempfile
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from race import ROOT, Bench, Failure, Peer

POSITIONS = 8
PEER, OURS, RECOMPUTING, NO_GRAPHS = (
    "PyTorch with PEFT",
    "lora-train",
    "lora-train --recompute",
    "without graphs",
)
CPU_RATIO, CPU_GIB = 4, 3


def write_records(bench: Bench) -> Path:
    common = {"token_version": 1, "objective": "multipv", "template": "{fen}"}
    common["tokenizer"] = hashlib.sha256((bench.model / "tokenizer.json").read_bytes()).hexdigest()
    vocabulary = json.loads((bench.model / "config.json").read_text())["vocab_size"]
    rng = random.Random(2026)

    def ids(count: int) -> list[int]:
        return [rng.randrange(1, vocabulary) for _ in range(count)]

    own = 4 if bench.shape == "small" else 52
    instruction, path = ids(25), bench.work / "tokens.jsonl"
    with path.open("w") as file:
        for _ in range(POSITIONS):
            answers = [{"move": f"a{i}b{i}", "ids": [*ids(4), 0], "score_cp": -30 * i} for i in (1, 2, 3)]
            print(json.dumps(common | {"prompt_ids": instruction + ids(own), "answers": answers}), file=file)
    return path


def train(
    bench: Bench, steps: int, *options: str, launching: str = "graphs", out: Path | None = None
) -> tuple[list[Any], Any]:
    with tempfile.TemporaryDirectory(dir=bench.work) as scratch:
        run = ["--out", out or scratch, "--max-steps", steps, "--save-every", steps]
        return bench.run("lora-train", *run, *options, write_records(bench), CHESSPIPE_CUDA=launching)


@dataclass
class Side:
    warm_steps: int
    seconds: list[float] = field(default_factory=list)  # a step's, in each round
    facts: dict[str, Any] = field(default_factory=dict)

    def add_round(self, steps: list[Any], warm: bool) -> None:
        self.facts.setdefault("first_loss", steps[0]["loss"])
        self.facts.setdefault("first_grad_norm", steps[0]["grad_norm"])
        self.facts["peak_gib"] = max(self.facts.get("peak_gib", 0), steps[-1]["memory_bytes"] / 2**30)
        self.seconds.append(
            statistics.mean(step["seconds"] for step in steps[0 if warm else self.warm_steps :])
        )

    def figures(self, peer: "Side") -> dict[str, Any]:
        seconds = statistics.median(self.seconds)
        ratios = [theirs / own for theirs, own in zip(peer.seconds, self.seconds, strict=True)]
        speed = {"seconds": seconds, "positions_per_hour": 3600 * POSITIONS / seconds}
        return (
            speed
            | {"ratio": statistics.median(ratios), "ratio_range": [min(ratios), max(ratios)]}
            | self.facts
        )


def measure(bench: Bench) -> dict[str, Any]:
    """On the CPU the sides take turns, so that both meet the same changes in the machine's speed. A small
    card cannot hold both, so there PyTorch goes first."""
    card = bench.device == "cuda"
    rounds, warm, timed = (3, 3, 20) if card else (5, 1, 2)
    if bench.shape == "small":
        rounds, timed = 2, 1
    bench.create_model()
    ours = {OURS: ([], "graphs"), RECOMPUTING: (["--recompute"], "graphs")}
    if card:
        ours[NO_GRAPHS] = ([], "launches")
    sides = {name: Side(warm) for name in [PEER, *ours]}
    with closing(Peer(bench, "train", write_records(bench))) as peer:
        for number in range(rounds):
            print(f"round {number + 1} of {rounds}", file=sys.stderr)
            while len(sides[PEER].seconds) < (rounds if card else number + 1):
                first = not sides[PEER].seconds
                steps = [peer.ask() for _ in range(first * warm + (timed if card else 1))]
                sides[PEER].add_round(steps, not first)
                sides[PEER].facts["software"] = steps[0]["software"]
            if card:
                peer.close()
            for name, (options, launching) in ours.items():
                steps, manifest = train(bench, warm + timed, *options, launching=launching)
                sides[name].add_round(steps, False)
                sides[name].facts["device"] = manifest["device"]

    figures = {name: side.figures(sides[PEER]) for name, side in sides.items()}
    for key, tolerance in (("first_loss", 0.01), ("first_grad_norm", 0.05)):
        values = [side[key] for side in figures.values()]
        if not all(abs(value / values[0] - 1) < tolerance for value in values):
            raise Failure(f"these did not do the same work, since each {key} differs: {values}")
    return figures


def main() -> None:
    figures = measure(Bench(ROOT / "bin", ROOT / "build/bench"))
    print(f"\n{figures[PEER]['software']}")
    print(f"{'':24}{'s/step':>8}{'positions/h':>13}{'peak GiB':>10}{'first loss':>12}   ratio (range)")
    for name, f in figures.items():
        row = (
            f"{f['seconds']:8.2f}{f['positions_per_hour']:13.0f}{f['peak_gib']:10.2f}{f['first_loss']:12.4f}"
        )
        print(f"{name:24}{row}   {f['ratio']:.2f} ({f['ratio_range'][0]:.2f}-{f['ratio_range'][1]:.2f})")
    met = figures[OURS]["ratio"] >= CPU_RATIO and figures[OURS]["peak_gib"] <= CPU_GIB
    print(f"The target, {CPU_RATIO}x within {CPU_GIB} GiB, is {'met' if met else 'MISSED'}.")


if __name__ == "__main__":
    try:
        main()
    except Failure as failure:
        sys.exit(str(failure))
