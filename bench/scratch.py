"""A board model's training and batched inference against PyTorch, with the same weights and positions."""

import json
import shutil
import statistics
import tempfile
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

from harness import KEEP_MEMORY, PEER, ROOT, Bench, Failure, Server, output_of
from machine import Machine
from row import Row
from training import Side, require_same_work
from workload import Workload, parsed

# Positions a step, and model-init's options. The full size is the built-in model's.
SHAPES = {
    "qwen3-0.6b": (256, "--width 128 --layers 6 --heads 8 --mlp-width 256"),
    "small": (8, "--width 32 --layers 2 --heads 2 --mlp-width 64"),
}
CHOICES = ("software", "attention", "micro_batch", "mode")


def write_records(bench: Bench, count: int) -> Path:
    """Writes exactly one batch, so that the order of the records does not matter."""
    positions = Workload(bench, ROOT / "data/demo.pgn", bench.work).sample(count)
    labelled = output_of(bench.programs / "sf-label", "--depth", 2, "--hash", 1, "--multipv", 1, positions)
    records = [{"fen": r["fen"], "teacher_moves": r["teacher_moves"]} for r in parsed(labelled)]
    (path := bench.work / "boards.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records))
    return path


def flops_per_position(model: Path) -> float:
    """Of the forward pass. Attention, the planes and the from-to square products count too."""
    c = json.loads((model / "config.json").read_text())
    width = c["n_embd"]
    layer = width * (4 * width + 2 * c["n_inner"] + 2 * 64)
    return float(2 * 64 * (c["n_layer"] * layer + width * (c["input_planes"] + 2 * width + 9 + 64)))


def train(bench: Bench, records: Path, batch: int, steps: int) -> tuple[list[Any], Any]:
    with tempfile.TemporaryDirectory(dir=bench.work) as out:
        options = ["--out", out, "--batch-size", batch, "--max-steps", steps, "--save-every", steps]
        return bench.run("model-train", *options, records, adapted=False)


def training_row(bench: Bench, machine: Machine, records: Path, batch: int, rounds: int) -> Row:
    warm, timed = 1, rounds
    ours, theirs = Side(warm), Side(warm)
    with closing(Server([*PEER, "board", bench.model, records], KEEP_MEMORY)) as peer:
        for _ in range(rounds):
            steps = [peer.ask() for _ in range(warm + timed)]
            theirs.add_round(steps, False)
            theirs.facts |= {key: steps[0][key] for key in CHOICES}
            steps, manifest = train(bench, records, batch, warm + timed)
            ours.add_round(steps, False)
            ours.seconds_per_flop.append(machine.seconds_at_peak(1, manifest["device"]["precision"]))
    require_same_work([theirs, ours])

    row = Row(
        "Training a board model",
        "model-train",
        "PyTorch",
        3,
        batch,
        "positions",
        ours.seconds,
        theirs.seconds,
    )
    flops = 3 * batch * flops_per_position(bench.model)  # the backward pass costs twice the forward pass
    row.least_seconds, row.least_share = [flops * seconds for seconds in ours.seconds_per_flop], 0.55
    row.peak_gib, row.facts = ours.facts["peak_gib"], {"ours": ours.facts, "peer": theirs.facts}
    return row


def inference_row(bench: Bench, machine: Machine, records: Path, batch: int, rounds: int) -> Row:
    """Both sides answer the batch several times a round. The weights are the built-in model's, so that the
    values, which must agree, are not all zero."""
    repeats, options = 4 * rounds, ["--selection", "legal-rerank", "--batch-size", batch]
    bench = replace(bench, work=ROOT / "share/chesspipe", shape="builtin")
    row = Row("A board model's policy and value", "gen-move", "PyTorch", 2, batch, "positions", [], [])
    row.least_seconds, row.least_share = [], 0.65
    with closing(Server([*PEER, "board_values", bench.model, records], KEEP_MEMORY)) as peer:
        peer.ask()  # compiles for the final types of the weights
        for _ in range(rounds):
            replies = [peer.ask() for _ in range(rounds)]
            answers, manifest = bench.run("gen-move", *options, *repeats * [records], adapted=False)
            pairs = zip(answers[:batch], replies[0]["values"], strict=True)
            if not all(abs(answer["value"] - value) < 0.1 for answer, value in pairs):
                raise Failure("gen-move's values differ from PyTorch's")
            row.peer_seconds.append(statistics.median(reply["seconds"] for reply in replies))
            row.seconds.append(manifest["inference"]["seconds"] / repeats)
            flops = batch * flops_per_position(bench.model)
            row.least_seconds.append(machine.seconds_at_peak(flops, manifest["device"]["precision"]))
            row.facts = {"peer": {key: replies[0][key] for key in CHOICES}}
    return row


def rows(bench: Bench, machine: Machine) -> list[Row]:
    (batch, shape), rounds = SHAPES[bench.shape], 2 if bench.shape == "small" else 5
    bench = replace(bench, shape="board")
    shutil.rmtree(bench.model, ignore_errors=True)
    output_of(bench.programs / "model-init", "--family", "board", *shape.split(), "--out", bench.model)
    records = write_records(bench, batch)
    return [measure(bench, machine, records, batch, rounds) for measure in (training_row, inference_row)]
