"""Rebuilds a search tree as it was at a given step, for the benchmark and the tests' reference values."""

import math
from dataclasses import dataclass, field
from typing import Any


@dataclass(eq=False)
class Node:
    win: float
    loss: float
    parent: "Node | None" = None
    move: str = ""
    prior: float = 1
    children: list["Node"] = field(default_factory=list)
    visits: int = 0
    wins: float = 0  # backed up, for the side to move here
    losses: float = 0

    def back_up(self) -> None:
        node: Node | None = self
        win, loss = self.win, self.loss
        while node:
            node.visits, node.wins, node.losses = node.visits + 1, node.wins + win, node.losses + loss
            node, win, loss = node.parent, loss, win

    def means(self) -> tuple[float, float]:
        return (self.wins / self.visits, self.losses / self.visits) if self.visits else (self.win, self.loss)

    def features(self, kind: str) -> tuple[float, ...]:
        value, (wins, losses) = self.win - self.loss, self.means()
        static = value, self.win, 1 - self.win - self.loss, self.loss, self.win + self.loss - value**2
        return static if kind == "static" else (*static, wins - losses, math.log1p(self.visits))

    def target(self) -> list[float]:
        """The win, draw and loss probabilities of the move that leads here, for the side that makes it."""
        wins, losses = self.means()
        return [losses, max(0, 1 - wins - losses), wins]

    def by_slot(self) -> list["Node"]:
        return sorted(self.children, key=lambda child: child.move)

    def size(self) -> int:
        return 1 + sum(child.size() for child in self.children)


def replay(tree: Any, step: float = math.inf) -> list[Node]:
    """Replays the tree's descents up to `step`, and returns the nodes in order of creation."""
    nodes, expansions, done = [Node(tree["win"], tree["loss"])], {e["node"]: e for e in tree["expansions"]}, 0
    for leaf in tree["descents"]:
        nodes[leaf].back_up()
        if e := expansions.get(leaf):
            children = zip(e["wins"], e["losses"], e["moves"].split(), e["priors"], strict=True)
            nodes[leaf].children = [Node(w, lost, nodes[leaf], move, p) for w, lost, move, p in children]
            nodes += nodes[leaf].children
            if (done := done + 1) > step:
                break
    return nodes
