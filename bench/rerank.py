"""Scores for every legal move: gen-move beside transformers in batches of 8."""

import json
import math
import random
import statistics
from contextlib import closing
from typing import Any

from race import ROOT, Bench, Failure, Peer, output_of

# With the tests' small tokenizer, this makes prompts as long as the usual one is with Qwen's.
TEMPLATE = "You are playing chess.\nFEN: {fen}\nMove:"


def measure(bench: Bench) -> dict[str, Any]:
    """We warm up on other positions than the timed ones, since a user's do not repeat either."""
    count = 64 if bench.device == "cuda" and bench.shape != "small" else 8
    bench.create_model()
    positions, prompt, scored = (
        bench.work / name for name in ("positions.jsonl", "prompt.txt", "scored.jsonl")
    )
    sample = output_of(
        bench.programs / "pgn-sample", "--count", 4 * count, ROOT / "data/demo.pgn"
    ).splitlines(True)
    random.Random(2026).shuffle(sample)
    positions.write_text("".join(sample))
    prompt.write_text(TEMPLATE)
    played = bench.run("gen-move", "--selection", "legal-rerank", "--scores", "--prompt", prompt, positions)[
        0
    ][-count:]
    scored.write_text("".join(json.dumps(record) + "\n" for record in played))
    with closing(Peer(bench, "rerank", scored)) as peer:
        _, theirs, _, whole = (peer.ask(moves) for moves in (8, 8, 256, 256))

    scores = [score["logprob"] for record in played for score in record["scores"]]
    # Random weights score near chance, so it is the distance from chance that must agree.
    difference = math.dist(scores, theirs["scores"]) / math.dist(theirs["chance"], theirs["scores"])
    if not difference < 0.2:
        raise Failure(f"the scores differ by {difference:.2g}, so these did not do the same work")
    ours = statistics.mean(record["latency_ms"] for record in played) / 1000
    return {
        "positions": count,
        "moves_a_position": len(scores) / count,
        "tokens_a_prompt": statistics.mean(record["prompt_tokens"] for record in played),
        "relative_difference": difference,
        "seconds_a_position": ours,
        "peer_seconds_a_position": theirs["seconds"] / count,
        "ratio": theirs["seconds"] / count / ours,
        "ratio_with_a_position_a_batch": whole["seconds"] / count / ours,
    }
