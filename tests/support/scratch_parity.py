"""usage: scratch_parity.py BIN DEVICE FIXTURES [CHECK...]

Like parity.py, for the char and board models in FIXTURES, against the values of reference/scratch_values.py.
"""

import json
import math
import shutil
import sys
import tempfile
from pathlib import Path

import parity
import tensor_files

FIXTURES = parity.FIXTURES.with_name("scratch")
POSITIONS = FIXTURES / "positions.jsonl"
DROPOUT = 0.25
RATES = {"char": 6e-4, "board": 3e-3, "valued": 3e-3}  # at which PyTorch's values were computed
VARIANTS = {
    "hard": [],
    "dropout": [],
    "muon": ["--optimizer", "muon"],
    "multipv": ["--objective", "multipv", "--mass-weight", 0.75],
}


class Model(parity.Model):
    fixtures, weights_file, input = FIXTURES, "model.safetensors", [POSITIONS]
    objectives = ("hard",)

    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.start, self.player = self.folder, ["--model", self.folder]
        self.recipe = ["--warmup-steps", 1, "--learning-rate", RATES[self.folder.name]]

    def train(self, precision, objective, *options):
        """The options may name another model. "dropout" and "muon" add that to the hard objective."""
        model = self.with_dropout() if objective == "dropout" else self.folder
        run = tempfile.mkdtemp(dir=self.scratch)
        usual = ["--model", model, "--out", run, *VARIANTS[objective]]
        return run, self.records("model-train", *usual, "--precision", precision, *options, POSITIONS)

    def with_dropout(self):
        copy = Path(shutil.copytree(self.folder, tempfile.mkdtemp(dir=self.scratch), dirs_exist_ok=True))
        config = json.loads((copy / "config.json").read_text())
        config |= dict.fromkeys(["embd_pdrop", "attn_pdrop", "resid_pdrop"], DROPOUT)
        (copy / "config.json").write_text(json.dumps(config))
        return copy


def gradients(m):
    """The positions are also given twice, so that a pass has 17 boards, which the GPU back end pads."""
    other = ("multipv", POSITIONS, "--micro-batch", 17) if "multipv" in m.want else ("dropout", "--recompute")
    for objective, *options in (("hard", "--recompute", "--micro-batch", 4), other):
        loss, gradient = parity.gradient_error(m, "fp32", objective, *options)
        yield f"{objective} loss", loss, 1e-4
        yield f"{objective} gradient", gradient, 1e-4


def slope(m):
    """A finite-difference check of the gradient with dropout on."""
    options = ["--max-steps", 1, "--max-grad-norm", 0, "--eval-limit", 0, "--micro-batch", 5]
    run, steps = m.train("fp32", "dropout", *options)
    gradient = tensor_files.first_gradient(run)
    norms = {name: math.hypot(*values) for name, values in gradient.items()}

    def loss_at(distance):
        model = m.with_dropout()
        change = {name: [distance * g / norms[name] for g in values] for name, values in gradient.items()}
        tensor_files.add(model / m.weights_file, change)
        return m.train("fp32", "hard", "--model", model, *options)[1][0]["loss"]

    measured = (loss_at(1e-3) - loss_at(-1e-3)) / 2e-3
    yield "the slope under dropout", abs(measured / sum(norms.values()) - 1), 1e-3
    effect = abs(steps[0]["loss"] / m.want["hard"][0]["loss"] - 1)
    yield "the inverse of dropout's effect on the loss", 1 / effect, 1000


def muon(m):
    if "muon" in m.want:
        yield from parity.five_steps(m, ["muon"])


CHECKS = parity.CHECKS | {"gradients": gradients, "slope": slope, "muon": muon}


def main(programs, device, models, *names):
    checks = [CHECKS[name] for name in names or CHECKS]
    folders = [Path(models, name) for name in ("model-v1/char", "model-v1/board", "model-v2/valued")]
    sys.exit(not all([parity.passes(Model, programs, device, folder, checks) for folder in folders]))


main(*sys.argv[1:])
