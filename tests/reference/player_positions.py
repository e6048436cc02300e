"""Prints tests/fixtures/engine/positions.jsonl: positions with python-chess's legal and greediest moves."""

import json
import random

import chess

VALUES = {chess.PAWN: 100, chess.KNIGHT: 320, chess.BISHOP: 330, chess.ROOK: 500, chess.QUEEN: 900}
SPECIAL = [
    "6k1/5ppp/8/8/8/2q5/1P3PPP/4R1K1 w - - 0 30",  # a mate, or a queen
    "1n2k3/P7/8/8/8/8/8/4K3 w - - 0 50",  # a capture that promotes
    "4k3/8/8/8/3pP3/8/8/4K3 b - e3 0 40",  # en passant
    "7k/8/8/8/8/8/6q1/7K w - - 0 60",  # one legal move
]


def value(board, move):
    after = board.copy()
    after.push(move)
    if after.is_checkmate():
        return 10**6
    pieces = after.piece_map().values()
    return sum(VALUES.get(p.piece_type, 0) * (1 if p.color == board.turn else -1) for p in pieces)


def random_board(rng, plies):
    board = chess.Board()
    while board.ply() < plies and not board.is_game_over():
        board.push(rng.choice(sorted(board.legal_moves, key=str)))
    return board


rng = random.Random(2026)
for board in [*map(chess.Board, SPECIAL), *(random_board(rng, plies) for plies in range(5, 85, 7))]:
    assert board.is_valid() and not board.is_game_over()
    values = {move.uci(): value(board, move) for move in board.legal_moves}
    greediest = sorted(move for move in values if values[move] == max(values.values()))
    record = {"fen": board.fen(), "legal_moves": sorted(values), "greediest": greediest}
    print(json.dumps(record, separators=(",", ":")))
