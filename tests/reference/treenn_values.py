"""Computes tests/fixtures/treenn/ for the models in fixtures/treenn-v1: node by node, in double precision,
and with none of tree-train's optimisations.

tools/setup.sh bench && build/venv-bench/bin/python tests/reference/treenn_values.py
"""

import json
import math
import sys
from pathlib import Path

import torch
from draws import SEED, mix
from safetensors.torch import load_file, save_file
from torch.nn import functional

ROOT = Path(__file__).resolve().parents[2]
MODELS, FIXTURES = ROOT / "tests/fixtures/treenn-v1", ROOT / "tests/fixtures/treenn"
sys.path.append(str(ROOT / "bench"))
from snapshot import replay  # noqa: E402

RECORDS = [json.loads(line) for line in (FIXTURES / "trees.jsonl").read_text().splitlines()]
torch.set_default_dtype(torch.float64)


class Network:
    def __init__(self, folder):
        self.config = json.loads((folder / "config.json").read_text())
        self.weights = {
            name: w.double().requires_grad_() for name, w in load_file(folder / "model.safetensors").items()
        }
        self.gru = torch.nn.GRUCell(self.config["message_width"], self.config["width"])

    def linear(self, name, x):
        return functional.linear(x, self.weights[f"{name}.weight"], self.weights.get(f"{name}.bias"))

    def slots(self, count):
        half = self.config["width"] // 2
        angles = torch.arange(count)[:, None] * 10000 ** (-torch.arange(half) / half)
        return self.linear("slot", torch.cat([angles.sin(), angles.cos()], 1))

    def update(self, message, state):
        weights = {
            f"{kind}_{theirs}": self.weights[f"gru.{ours}.{kind}"]
            for kind in ("weight", "bias")
            for ours, theirs in (("message", "ih"), ("state", "hh"))
        }
        if message is None:
            message = torch.zeros(self.config["message_width"])
        return torch.func.functional_call(self.gru, weights, (message, state))

    def upward(self, node, states):
        if not node.children:
            return None
        children = torch.stack([states[child] for child in node.by_slot()]) + self.slots(len(node.children))
        parts = self.linear("query", states[node])[None], *self.linear("key_value", children).chunk(2, 1)
        heads = [part.unflatten(1, (self.config["heads"], -1)).transpose(0, 1) for part in parts]
        return self.linear("upward", functional.scaled_dot_product_attention(*heads).flatten())

    def downward(self, node, states):
        return self.linear("downward", states[node.parent]) if node.parent else None

    def states(self, nodes):
        features = torch.tensor(
            [node.features(self.config["features"]) for node in nodes], dtype=torch.float64
        )
        states = dict(
            zip(nodes, self.linear("embed.out", self.linear("embed.hidden", features).relu()), strict=True)
        )
        for _ in range(self.config["rounds"]):
            for message, order in ((self.upward, nodes[::-1]), (self.downward, nodes)):
                seen = states if self.config["sweep"] == "sequential" else states.copy()
                for node in order:
                    states[node] = self.update(message(node, seen), states[node])
        return states

    def forecast(self, state, count):
        """Log-probabilities, by slot."""
        weight = torch.cat([self.weights["head.parent.weight"], self.weights["head.slot.weight"]], 1)
        joined = torch.cat([state.expand(count, -1), self.slots(count)], 1)
        hidden = functional.linear(joined, weight, self.weights["head.parent.bias"]).relu()
        return self.linear("head.out", hidden).log_softmax(1)

    def gradients(self, loss, prefix):
        found = torch.autograd.grad(loss, list(self.weights.values()), materialize_grads=True)
        return {f"{prefix}.{name}": gradient for name, gradient in zip(self.weights, found, strict=True)}


def recomputed(tree, step):
    nodes = replay(tree, step)
    for node in nodes:
        node.visits = node.wins = node.losses = 0

    def score(child):
        wins, losses = child.means()
        q = losses - wins if child.visits or tree["unvisited"] == "static" else 0
        visits = sum(sibling.visits for sibling in child.parent.children)
        return q + tree["c_puct"] * child.prior * math.sqrt(1 + visits) / (1 + child.visits)

    for _ in range(64):
        node = nodes[0]
        while node.children:
            node = max(node.children, key=score)
        node.back_up()
    return nodes


def loss_of(network, split, seed, whole_trees=False, unweighted=False, targets="final"):
    terms, weights = [], []
    for index, tree in enumerate(r["tree"] for r in RECORDS if r["split"] == split):
        fraction = (mix(seed, index) >> 11) / 2**53
        step = math.inf if whole_trees else int((len(tree["expansions"]) + 1) ** fraction) - 1
        nodes = replay(tree, step)
        judged = dict(
            zip(nodes, replay(tree) if targets == "final" else recomputed(tree, step), strict=False)
        )
        for node, state in network.states(nodes).items():
            if children := node.by_slot():
                wanted = torch.tensor([judged[child].target() for child in children], dtype=torch.float64)
                terms += functional.kl_div(
                    network.forecast(state, len(children)), wanted, reduction="none"
                ).sum(1)
                weights += [1 if unweighted else child.size() for child in children]
    return sum(term * weight for term, weight in zip(terms, weights, strict=True)) / sum(weights)


def main():
    tasks = {
        "sequential": {},
        "two-rounds": {"whole_trees": True, "unweighted": True},
        "synchronous": {"targets": "recomputed"},
    }
    torch.manual_seed(SEED)
    for name, task in tasks.items():
        network = Network(MODELS / name)
        glimpses = [replay(r["tree"], step) for r in RECORDS for step in range(len(r["tree"]["expansions"]))]
        z = torch.stack([network.states(nodes)[nodes[0]] for nodes in glimpses])
        dz = torch.randn_like(z).float().double()
        loss, validation = (
            loss_of(network, "train", mix(SEED, -1), **task),
            loss_of(network, "validation", 0, **task),
        )
        tensors = {"z": z, "dz": dz} | network.gradients((z * dz).sum(), "encoding")
        tensors |= network.gradients(loss, "gradient")
        save_file(
            {key: t.detach().float().contiguous() for key, t in tensors.items()},
            FIXTURES / f"{name}.safetensors",
        )
        losses = {"loss": loss.item(), "initial_validation_loss": validation.item()}
        (FIXTURES / f"{name}.json").write_text(json.dumps(losses) + "\n")


main()
