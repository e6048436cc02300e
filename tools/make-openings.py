#!/usr/bin/env python3
"""Writes data/openings.jsonl to stdout: seeded random lines of good moves that end in equal positions.

Needs python-chess:  build/venv-bench/bin/python tools/make-openings.py > data/openings.jsonl
The committed file was made with Stockfish 15.1; another version finds other openings.
"""

import json
import random

import chess
import chess.engine

OPENINGS, PLIES = 256, 8
FIRST_MOVES = ["e4"] * 4 + ["d4"] * 3 + ["c4", "Nf3"]
CHOICES, MARGIN_CP, WALK_NODES = 5, 40, 3_000  # a move is drawn from those this close to the best
LEVEL_CP, JUDGE_NODES = 50, 30_000


def scores(
    engine: chess.engine.SimpleEngine, board: chess.Board, nodes: int, lines: int
) -> dict[chess.Move, int]:
    # A new `game` object clears the engine's hash table.
    found = engine.analyse(board, chess.engine.Limit(nodes=nodes), multipv=lines, game=object())
    return {line["pv"][0]: line["score"].relative.score(mate_score=100_000) for line in found}


def walk(engine: chess.engine.SimpleEngine, rng: random.Random) -> chess.Board:
    board = chess.Board()
    board.push_san(rng.choice(FIRST_MOVES))
    while board.ply() < PLIES:
        moves = scores(engine, board, WALK_NODES, CHOICES)
        board.push(
            rng.choice([move for move, score in moves.items() if score >= max(moves.values()) - MARGIN_CP])
        )
    return board


def main() -> None:
    rng, seen, count = random.Random(2026), set(), 0
    with chess.engine.SimpleEngine.popen_uci("/usr/games/stockfish") as engine:
        while count < OPENINGS:
            board = walk(engine, rng)
            if board.epd() in seen:
                continue
            seen.add(board.epd())
            (score,) = scores(engine, board, JUDGE_NODES, 1).values()
            if abs(score) <= LEVEL_CP:
                count += 1
                moves = [move.uci() for move in board.move_stack]
                record = {"opening_id": f"o{count:03}", "moves_uci": moves, "score_cp": score}
                print(json.dumps(record, separators=(",", ":")), flush=True)


if __name__ == "__main__":
    main()
