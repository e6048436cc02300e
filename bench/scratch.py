"""Training a board model from scratch: model-train against PyTorch, with the same weights and positions."""

import json
import shutil
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness import KEEP_MEMORY, PEER, ROOT, Bench, Server, output_of
from machine import Machine
from row import Row
from training import Side, require_same_work
from workload import Workload, parsed

# Positions a step, and model-init's options.
SHAPES = {
    "qwen3-0.6b": (256, "--width 96 --layers 6 --heads 6 --mlp-width 192"),
    "small": (8, "--width 32 --layers 2 --heads 2 --mlp-width 64"),
}


def write_records(bench: Bench, count: int) -> Path:
    """Writes exactly one batch, so that the order of the records does not matter."""
    positions = Workload(bench, ROOT / "data/demo.pgn", bench.work).sample(count)
    records = [
        {"fen": r["fen"], "solution": r["played"], "split": "train"} for r in parsed(positions.read_text())
    ]
    (path := bench.work / "boards.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records))
    return path


def flops_per_position(model: Path) -> float:
    """The backward pass costs twice the forward pass. Attention and the from-to square products count too."""
    c = json.loads((model / "config.json").read_text())
    width = c["n_embd"]
    layer = width * (4 * width + 2 * c["n_inner"] + 2 * 64)
    return float(3 * 2 * 64 * (c["n_layer"] * layer + width * (2 * width + 9 + 64)))


def train(bench: Bench, records: Path, batch: int, steps: int) -> tuple[list[Any], Any]:
    with tempfile.TemporaryDirectory(dir=bench.work) as out:
        options = ["--out", out, "--batch-size", batch, "--max-steps", steps, "--save-every", steps]
        return bench.run("model-train", *options, records, adapted=False)


def rows(bench: Bench, machine: Machine) -> list[Row]:
    batch, shape = SHAPES[bench.shape]
    rounds, warm, timed = (2, 1, 1) if bench.shape == "small" else (5, 1, 5)
    bench = replace(bench, shape="board")
    shutil.rmtree(bench.model, ignore_errors=True)
    output_of(bench.programs / "model-init", "--family", "board", *shape.split(), "--out", bench.model)
    records, ours, theirs = write_records(bench, batch), Side(warm), Side(warm)
    with closing(Server([*PEER, "board", bench.model, records], KEEP_MEMORY)) as peer:
        for _ in range(rounds):
            steps = [peer.ask() for _ in range(warm + timed)]
            theirs.add_round(steps, False)
            theirs.facts |= {key: steps[0][key] for key in ("software", "attention", "micro_batch")}
            steps, manifest = train(bench, records, batch, warm + timed)
            ours.add_round(steps, False)
            ours.seconds_per_flop.append(machine.seconds_at_peak(1, manifest["device"]["precision"]))
    require_same_work([theirs, ours])

    row = Row("A board model", "model-train", "PyTorch", 2, batch, "positions", ours.seconds, theirs.seconds)
    row.least_seconds = [
        batch * flops_per_position(bench.model) * seconds for seconds in ours.seconds_per_flop
    ]
    row.peak_gib, row.facts = ours.facts["peak_gib"], {"ours": ours.facts, "peer": theirs.facts}
    return [row]
