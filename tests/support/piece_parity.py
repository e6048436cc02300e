"""usage: piece_parity.py BIN DEVICE MODELS [CHECK...]

Like parity.py, for {piece_tokens}. The expected values are from reference/piece_values.py.
"""

import json
import math
import sys
from pathlib import Path

import parity
import tensor_files
import tiny_model

FAMILIES = ("llama", "qwen3")  # an untied head, and a tied one
FEATURES = "piece_features.v1"
# With these weights the multipv loss is the cross-entropy with the teacher, over the whole vocabulary.
LOSSES = {"hard": [], "multipv": ["--hard-weight", 0, "--mass-weight", 1]}


def projected(values, width):
    """One weighted sum for each row of a matrix, which keeps the fixtures small."""
    weights = [math.cos(column) for column in range(width)]
    rows = (values[first : first + width] for first in range(0, len(values), width))
    return [sum(w * value for w, value in zip(weights, row, strict=True)) for row in rows]


def teacher_records(family):
    """The positions, with the base's scores under a FEN prompt as the teacher's."""
    positions = map(json.loads, (parity.FIXTURES / "positions.jsonl").read_text().splitlines())
    tables = json.loads((parity.FIXTURES / f"{family}.json").read_text())["base_scores"]
    return [
        position | {"scores": [{"move": move, "logprob": logprob} for move, logprob in table.items()]}
        for position, table in zip(positions, tables, strict=True)
    ]


class PieceModel(parity.Model):
    fixtures = parity.FIXTURES / "piece-tokens"
    input = ["--prompt", "{piece_tokens}", parity.FIXTURES / "positions.jsonl"]

    def pack(self, objective):
        given = "".join(json.dumps(record) + "\n" for record in teacher_records(self.folder.name))
        options = ["--model", self.folder, "--objective", objective, "--target", "scores", *self.input[:2]]
        return self.run("tokenize-pack", *options, given=given.encode())

    def first_step(self, precision, objective, *options):
        """The first step's learning rate is 0, so this run saves the initial embeddings."""
        once = ["--max-steps", 1, "--max-grad-norm", 0, "--eval-limit", 0]
        return self.train(precision, objective, *once, *LOSSES[objective], *options)


def scores(m):
    adapter = m.first_step("fp32", "hard")[0] + "/final"
    for loss in ("chunked", "dense"):
        played = m.play("fp32", "--scores", "--adapter", adapter, "--loss", loss)
        yield f"log-probabilities, {loss}", parity.worst(parity.score_errors(played, m.want["scores"])), 1e-3
    pairs = zip(map(json.loads, m.pack("hard").splitlines()), m.want["prompt_ids"], strict=True)
    yield "prompts whose ids differ", sum(record["prompt_ids"] != ids for record, ids in pairs), 0


def gradient_error(m, precision, objective, *options):
    run, steps = m.first_step(precision, objective, *options)
    got = tensor_files.first_gradient(run)
    got[FEATURES] = projected(got[FEATURES], tiny_model.CONFIGS[m.folder.name]["hidden_size"])
    errors = tensor_files.errors(got, m.tensors(f"{objective}."))
    return abs(steps[0]["loss"] / m.want[objective] - 1), parity.worst(errors.values())


def gradients(m):
    for objective, options in ("hard", ["--recompute", "--micro-batch", 3]), ("multipv", []):
        for loss in ("chunked", "dense"):
            errors = gradient_error(m, "fp32", objective, "--loss", loss, *options)
            yield f"{objective} loss, {loss}", errors[0], 1e-4
            yield f"{objective} gradient, {loss}", errors[1], 1e-4


def bf16(m):
    yield "BF16 gradient", gradient_error(m, "bf16", "multipv")[1], 0.1


CHECKS = {check.__name__: check for check in (scores, gradients, bf16)}


def main(programs, device, models, *names):
    passed = True
    for family in FAMILIES:
        folder = Path(models, family).resolve()
        if not folder.exists():
            tiny_model.write(family, folder)
        passed &= parity.passes(PieceModel, programs, device, folder, [CHECKS[n] for n in names or CHECKS])
    sys.exit(not passed)


if __name__ == "__main__":
    main(*sys.argv[1:])
