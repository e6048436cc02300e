"""Checks tree-grow's records, on stdin, against an independent MCTS (PUCT) over the same static values.

If python-chess is installed, it also checks the moves and the game endings against the rules.
"""

import json
import math
import struct
import sys

try:
    import chess
except ImportError:
    chess = None


def single(x):
    return struct.unpack("f", struct.pack("f", x))[0]


class Node:
    def __init__(self, number, move, prior, win, loss):
        self.number, self.move, self.prior = number, move, single(prior)
        self.win, self.loss = single(win), single(loss)
        self.children = []
        self.visits, self.wins, self.losses = 0, 0.0, 0.0


def check_rules(fen, path, terminal):
    board = chess.Board(fen)
    for node in path[1:]:
        board.push_uci(node.move)
    for child in path[-1].children:
        board.push_uci(child.move)
        over = board.is_game_over() or board.halfmove_clock >= 100 or board.is_repetition(2)
        assert over == (child.number in terminal), board
        assert not over or (child.win, child.loss) == (0, board.is_checkmate()), board
        board.pop()


def check(record):
    tree, most = record["tree"], record["max_expansions"]
    told = {expansion["node"]: expansion for expansion in tree["expansions"]}
    terminal = set(tree["terminal"])
    root, count, snapshots, descents, open_leaves = Node(0, None, 1, tree["win"], tree["loss"]), 1, [], [], 1

    def q(node):
        if node.visits:
            return (node.wins - node.losses) / node.visits
        return node.loss - node.win if tree["unvisited"] == "static" else 0

    def select(children):
        urge = tree["c_puct"] * math.sqrt(1 + sum(child.visits for child in children))
        return max(children, key=lambda child: q(child) + urge * child.prior / (1 + child.visits))

    while open_leaves and len(snapshots) < most and len(descents) < 50 * most:
        path = [root]
        while path[-1].children:
            path.append(select(path[-1].children))
        leaf = path[-1]
        descents.append(leaf.number)
        for height, node in enumerate(reversed(path[1:])):
            node.visits += 1
            node.wins += leaf.win if height % 2 else leaf.loss
            node.losses += leaf.loss if height % 2 else leaf.win
        if leaf.number in terminal or len(path) > tree["depth_limit"]:
            continue
        e = told[leaf.number]
        assert abs(sum(e["priors"]) - 1) < 1e-3
        rows = zip(e["moves"].split(), e["priors"], e["wins"], e["losses"], strict=True)
        leaf.children = [Node(count + i, *row) for i, row in enumerate(rows)]
        count += len(leaf.children)
        open_leaves += (
            sum(c.number not in terminal and len(path) < tree["depth_limit"] for c in leaf.children) - 1
        )
        if chess:
            check_rules(record["fen"], path, terminal)
        snapshots.append((count, max(root.children, key=q), [(q(c), c.visits) for c in root.children]))

    assert descents == tree["descents"]
    for (nodes, best, edges), got, reward in zip(
        snapshots, record["snapshots"], record["halt_rewards"], strict=True
    ):
        assert (nodes, best.move, [visits for _, visits in edges]) == (
            got["nodes"],
            got["best"],
            got["visits"],
        )
        assert all(abs(want - value) < 6e-6 for (want, _), value in zip(edges, got["q"], strict=True))
        assert abs(q(best) - reward) < 6e-6


print(sum(1 for line in sys.stdin if not check(json.loads(line))), "trees agree")
