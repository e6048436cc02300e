"""Pretraining the tree network: tree-train against PyTorch, with the same weights and trees."""

import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

from harness import KEEP_MEMORY, PEER, ROOT, Bench, Server, output_of
from row import Row
from training import Side, require_same_work
from workload import Workload, parsed

COMMAND = ["tree-train", "--whole-trees", "--features", "static"]


def grow(bench: Bench, count: int, expansions: int) -> Path:
    """Grows exactly one batch of trees, so their order does not matter. This is slow, so the file is kept."""
    path = bench.work / f"trees-{count}.jsonl"
    if not path.exists():
        positions = Workload(bench, ROOT / "data/demo.pgn", bench.work).sample(count)
        path.write_text(output_of(bench.programs / "tree-grow", "--expansions", expansions, positions))
    return path


def train(bench: Bench, trees: Path, out: str, steps: int, *options: object) -> list[Any]:
    run = ["--out", out, "--max-steps", steps, "--save-every", steps, "--device", bench.device]
    return parsed(output_of(bench.programs / COMMAND[0], *COMMAND[1:], *run, *options, trees))


def compare(bench: Bench, work: str, leaves: str, rounds: int, timed: int) -> Row:
    batch, expansions = (4, 8) if bench.shape == "small" else (128, 96)
    trees, ours, theirs = grow(bench, batch, expansions), Side(1), Side(1)
    with tempfile.TemporaryDirectory(dir=bench.work) as runs:
        train(bench, trees, f"{runs}/start", 1, "--learning-rate", 0)
        with closing(Server([*PEER, "trees", f"{runs}/start/final", trees, leaves], KEEP_MEMORY)) as peer:
            for number in range(rounds):
                steps = [peer.ask() for _ in range(1 + timed)]
                theirs.add_round(steps, False)
                theirs.facts |= {key: steps[0][key] for key in ("software", "micro_batch")}
                ours.add_round(train(bench, trees, f"{runs}/{number}", 1 + timed), False)
    require_same_work([theirs, ours])

    row = Row(work, " ".join(COMMAND), "PyTorch", 3, batch, "trees", ours.seconds, theirs.seconds)
    row.peak_gib, row.facts = ours.facts["peak_gib"], {"ours": ours.facts, "peer": theirs.facts}
    return row


def rows(bench: Bench) -> list[Row]:
    return [
        compare(bench, "The tree network", "separate", 3, 1),
        compare(bench, "The same, the peer sharing leaves too", "shared", 5, 3),
    ]
