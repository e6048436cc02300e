"""One sequential round of the tree network in PyTorch, batched level by level.

For a fair comparison it has all the optimisations of tree-train, and one more: the key and value weights are
applied at the parent, which halves the width of what is gathered for each child.
"""

import json
import math
from pathlib import Path
from typing import Any

import torch
from safetensors.torch import load_file
from snapshot import Node, replay
from torch.nn import functional

INNER, PADDING = -1, -2


class Trees:
    """Whole trees as tensors with a row for each parent, and a column for each slot."""

    def __init__(self, trees: list[Any]) -> None:
        kinds: dict[tuple[float, float], int] = {}  # of leaves
        parents, moves = [], []
        for number, tree in enumerate(trees):
            queue = [(replay(tree)[0], 0)]
            for node, depth in queue:
                children = node.by_slot()
                queue += [(child, depth + 1) for child in children if child.children]
                parents.append((number, depth, *node.features("static")))
                kind = [
                    INNER if c.children else kinds.setdefault((c.win, c.loss), len(kinds)) for c in children
                ]
                moves.append(
                    torch.tensor(
                        [(k, c.size(), *c.target()) for k, c in zip(kind, children, strict=True)],
                        dtype=torch.float32,
                    )
                )
        self.parents = torch.tensor(parents, dtype=torch.float32)
        self.moves = torch.nn.utils.rnn.pad_sequence(moves, batch_first=True, padding_value=PADDING)
        self.leaves = torch.tensor([Node(*kind).features("static") for kind in kinds], dtype=torch.float32)


class Forest:
    """A micro-batch of Trees, with the parents sorted by depth. With `sharing`, equal leaves share a row."""

    def __init__(self, trees: Trees, first: int, count: int, sharing: bool) -> None:
        numbers, depths = trees.parents[:, :2].long().T
        rows = ((numbers >= first) & (numbers < first + count)).nonzero()[:, 0]
        rows = rows[depths[rows].argsort(stable=True)]
        kinds, moves = trees.moves[rows, :, 0].long(), trees.moves[rows].clamp(min=0)
        self.sizes, self.slots = depths[rows].bincount().tolist(), kinds.shape[1]
        self.masks = torch.where(kinds == PADDING, -math.inf, 0)[:, None].split(self.sizes)
        # Where the next level's nodes are among a level's children.
        self.places = [(level.flatten() == INNER).nonzero()[:, 0] for level in kinds.split(self.sizes)[:-1]]
        self.parents = [(places // self.slots).unique(return_inverse=True) for places in self.places]
        # Row 0 of the leaves' states is of zeros, for inner nodes and for padding.
        if sharing:
            present, self.leaves = kinds.clamp(min=INNER).unique(return_inverse=True)
            present = present[1:]
        else:
            present, self.leaves = (
                kinds[kinds >= 0],
                (kinds >= 0).flatten().cumsum(0).view_as(kinds) * (kinds >= 0),
            )
        self.features = torch.cat([trees.parents[rows, 2:], trees.leaves[present]])

        weights, targets = moves[:, None, :, 1], moves[..., 2:].mT
        self.masses, self.weight = (weights * targets).contiguous(), weights.sum().item()
        self.entropy = -torch.xlogy(self.masses, targets).sum().item()


class TreeModel:
    """The weights stay in FP32, whatever the type of the arithmetic."""

    def __init__(self, folder: Path) -> None:
        self.config = json.loads((folder / "config.json").read_text())
        self.weights = {n: w.requires_grad_() for n, w in load_file(folder / "model.safetensors").items()}
        self.device, self.dtype, self.cast = torch.device("cpu"), torch.float32, self.weights
        half = self.config["width"] // 2
        angles = torch.arange(255)[:, None] * 10000 ** (-torch.arange(half) / half)
        self.waves = torch.cat([angles.sin(), angles.cos()], 1)

    def linear(self, name: str, x: torch.Tensor) -> torch.Tensor:
        return functional.linear(x, self.cast[f"{name}.weight"], self.cast.get(f"{name}.bias"))

    def update(self, gates: torch.Tensor | None, x: torch.Tensor) -> torch.Tensor:
        """One GRU step. `gates` is the message's product with the GRU weights, or None for a zero message."""
        a = (self.cast["gru.message.bias"] if gates is None else gates).chunk(3, -1)
        b = self.linear("gru.state", x).chunk(3, 1)
        reset, keep = (a[0] + b[0]).sigmoid_(), (a[1] + b[1]).sigmoid_()
        return torch.lerp(torch.addcmul(a[2], reset, b[2]).tanh_(), x, keep)

    def gates(self, direction: str, message: torch.Tensor) -> torch.Tensor:
        return self.linear("gru.message", self.linear(direction, message))

    def upward(self, forest: Forest, x: torch.Tensor, leaves: torch.Tensor, slots: torch.Tensor) -> list[Any]:
        """The upward pass, from the leaves to the roots. Returns the states of each level."""
        heads = self.config["heads"]
        key, value = self.cast["key_value.weight"].unflatten(0, (2, heads, -1))
        queries = self.linear("query", x).unflatten(1, (heads, -1))
        probes = torch.einsum("nhk,hkd->nhd", queries, key / math.sqrt(key.shape[1])).split(forest.sizes)
        table = functional.pad(leaves, (0, 0, 1, 0))
        blocks = table.index_select(0, forest.leaves.flatten()).split(
            [n * forest.slots for n in forest.sizes]
        )
        states = list(x.split(forest.sizes))
        for level in reversed(range(len(states))):
            block, probe = blocks[level], probes[level]
            if level < len(forest.places):
                block = block.index_add(0, forest.places[level], states[level + 1])
            children = block.unflatten(0, (-1, forest.slots))
            shares = torch.baddbmm(
                probe @ slots.T + forest.masks[level].to(self.dtype), probe, children.mT
            ).softmax(2)
            mixed = torch.einsum("nhd,hkd->nhk", torch.baddbmm(shares @ slots, shares, children), value)
            states[level] = self.update(self.gates("upward", mixed.flatten(1)), states[level])
        return states

    def loss(self, forest: Forest) -> torch.Tensor:
        """The weighted sum of the KL divergences between the targets and the predictions."""
        self.cast = {name: w.to(self.dtype) for name, w in self.weights.items()}
        slots = self.linear("slot", self.waves[: forest.slots].to(self.dtype))
        x = self.linear("embed.out", self.linear("embed.hidden", forest.features.to(self.dtype)).relu_())
        inner, leaves = x.split([len(forest.leaves), len(x) - len(forest.leaves)])
        states = self.upward(forest, inner, self.update(None, leaves), slots)

        states[0] = self.update(None, states[0])
        for level, (parents, receivers) in enumerate(forest.parents):
            gates = self.gates("downward", states[level].index_select(0, parents))
            states[level + 1] = self.update(gates.index_select(0, receivers), states[level + 1])

        hidden = (
            self.linear("head.parent", torch.cat(states))[:, None] + self.linear("head.slot", slots)
        ).relu_()
        logits = self.linear("head.out", hidden).float().mT.contiguous()  # a softmax over the last 3 is slow
        return -(logits.log_softmax(1) * forest.masses).sum() - forest.entropy
