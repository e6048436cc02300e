#!/usr/bin/env python3
"""Writes data/demo.pgn to stdout: games of Stockfish against itself, after seeded, varied openings.

By default there are 400 games at 1,000 nodes a move. The first ten plies are chosen at random among good
moves. A side resigns when six pawns down, and a game is left unfinished after 130 plies.

Needs python-chess:  build/venv-bench/bin/python tools/make-demo-games.py > data/demo.pgn
The committed file was made with Stockfish 15.1; another version plays other games.
"""

import argparse
import random

import chess
import chess.engine
import chess.pgn

FIRST_MOVES = ["e4", "e4", "e4", "d4", "d4", "c4", "Nf3"]  # so shallow a search never plays 1. e4
OPENING_PLIES = 10
OPENING_CHOICES = 5
OPENING_MARGIN_CP = 60  # an opening move is drawn from those this close to the best
RESIGN_CP = 600
MAX_PLIES = 130
MATE_CP = 100_000


def play(engine: chess.engine.SimpleEngine, nodes: int, rng: random.Random) -> tuple[chess.Board, str]:
    """Plays one game, and returns its last board and its result."""
    board = chess.Board()
    board.push_san(rng.choice(FIRST_MOVES))
    limit = chess.engine.Limit(nodes=nodes)
    while not board.is_game_over():
        if board.is_repetition():
            return board, "1/2-1/2"
        if board.ply() == MAX_PLIES:
            return board, "*"
        choices = OPENING_CHOICES if board.ply() < OPENING_PLIES else 1
        lines = engine.analyse(board, limit, multipv=choices, game=rng)  # a new `game` clears the engine
        scores = [line["score"].relative.score(mate_score=MATE_CP) for line in lines]
        if max(scores) <= -RESIGN_CP:
            return board, "0-1" if board.turn == chess.WHITE else "1-0"
        good = [i for i, score in enumerate(scores) if score >= max(scores) - OPENING_MARGIN_CP]
        board.push(lines[rng.choice(good)]["pv"][0])
    return board, board.result()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--stockfish", default="/usr/games/stockfish")
    parser.add_argument("--games", type=int, default=400)
    parser.add_argument("--nodes", type=int, default=1000)
    parser.add_argument("--seed", type=int, default=2026)
    args = parser.parse_args()

    with chess.engine.SimpleEngine.popen_uci(args.stockfish) as engine:
        name = engine.id["name"]
        for number in range(1, args.games + 1):
            board, result = play(engine, args.nodes, random.Random(f"{args.seed}:{number}"))
            game = chess.pgn.Game.from_board(board)
            game.headers.update(Event="Self-play", Round=str(number), White=name, Black=name, Result=result)
            print(game.accept(chess.pgn.StringExporter(columns=100)), end="\n\n", flush=True)


if __name__ == "__main__":
    main()
