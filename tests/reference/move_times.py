"""usage: move_times.py PGN...    Prints move-times' expected records, without game_id, using python-chess."""

import json
import re
import sys
from fractions import Fraction

import chess.pgn


def moves_of(game):
    control = re.fullmatch(r"(\d+)(?:\+(\d+))?", game.headers.get("TimeControl", ""))
    nodes = list(game.mainline())
    if not control or game.errors or game.headers.get("Variant", "Standard") != "Standard":
        return []
    if any(node.clock() is None for node in nodes):
        return []
    base, increment = int(control[1]), int(control[2] or 0)
    clocks = [Fraction(node.clock()).limit_denominator(1000) for node in nodes]
    board, records = game.board(), []
    for i, node in enumerate(nodes):
        side = "White" if board.turn else "Black"
        if i >= 2:
            records.append(
                {
                    "ply": board.ply(),
                    "fen": board.fen(),
                    "played": node.move.uci(),
                    "player": game.headers[side],
                    "rating": int(game.headers[side + "Elo"]),
                    "time_control": control[0],
                    "clock": float(clocks[i - 2]),
                    "opponent_clock": float(clocks[i - 1]),
                    "seconds": float(clocks[i - 2] - clocks[i] + increment),
                }
            )
        board.push(node.move)
    berserk = any(base / 2 - 5 <= clock <= base / 2 + 0.1 for clock in clocks[:2])
    return [] if berserk or any(record["seconds"] < 0 for record in records) else records


for path in sys.argv[1:]:
    with open(path, encoding="utf-8") as file:
        while game := chess.pgn.read_game(file):
            for record in moves_of(game):
                print(json.dumps(record))
