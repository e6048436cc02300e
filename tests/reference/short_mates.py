"""Prints tests/fixtures/puzzles/mates.jsonl: made-up puzzles, with python-chess's quickest mates.

Boards of a few random pieces, and special ones where the mate is a castling, an en passant capture or a
promotion. Each line is played out against the longest defence.
"""

import json
import random

import chess

SPECIAL = [
    "4rkr1/4p1p1/8/8/8/8/8/4K2R w K - 0 40",  # the rook may go alone, or castle
    "2rkr3/2p1p3/8/8/8/8/8/R3K3 w Q - 0 40",
    "6nb/5Ppk/6pp/8/8/8/8/K7 w - - 0 40",  # a knight's promotion
    "8/8/7p/R3pP1k/7p/8/8/K5R1 w - e6 0 40",  # en passant uncovers the rook
    "6bk/7p/8/4pP2/8/8/8/B6K w - e6 0 40",  # and here the bishop, through the pawn that it takes
    "8/k1P5/2K5/8/8/8/8/8 w - - 0 40",  # a queen would stalemate
]


def after(board, move):
    board = board.copy(stack=False)
    board.push(move)
    return board


def is_lost(board, moves):
    if board.is_checkmate():
        return True
    replies = list(board.legal_moves) if moves else []
    return bool(replies) and all(any(winners(after(board, reply), moves)) for reply in replies)


def winners(board, moves):
    return (move for move in board.legal_moves if is_lost(after(board, move), moves - 1))


def quickest(board):
    for moves in (1, 2, 3):
        if found := sorted(winners(board, moves), key=str):
            return moves, found
    return 0, []


def random_board(rng):
    board = chess.Board(None)
    pieces = ["K", *rng.sample("QRRBNP", 2), "k", *rng.sample("rbnpp", 1)]
    for piece, square in zip(pieces, rng.sample(chess.SQUARES, len(pieces)), strict=True):
        board.set_piece_at(square, chess.Piece.from_symbol(piece))
    return board.mirror() if rng.random() < 0.5 else board


def show(name, board, length, rating):
    for index in range(max(length, 1)):
        moves, found = quickest(board)
        assert moves == length - index
        found = found or [min(board.legal_moves, key=str)]
        record = {"puzzle_id": name, "index": index, "puzzle_length": max(length, 1), "fen": board.fen()}
        record |= {"solution": found[0].uci(), "themes": [f"mateIn{length}" if length else "quiet"]}
        record |= {"rating": rating, "right": [m.uci() for m in found], "choices": board.legal_moves.count()}
        print(json.dumps(record, separators=(",", ":")))
        board = after(board, found[0])
        if moves > 1:
            board = max((after(board, m) for m in board.legal_moves), key=lambda b: quickest(b)[0])


rng = random.Random(2026)
for number, board in enumerate(map(chess.Board, SPECIAL)):
    assert board.is_valid(), board.fen()
    show(f"s{number}", board, quickest(board)[0], None)
wanted = {0: 2, 1: 3, 2: 4, 3: 4}
while any(wanted.values()):
    board = random_board(rng)
    king = board.king(not board.turn)
    if board.is_valid() and not board.is_game_over() and chess.BB_SQUARES[king] & chess.BB_BACKRANKS:
        length = quickest(board)[0]
        if wanted[length]:
            show(f"m{length}-{wanted[length]}", board, length, 400 * length + 399 + wanted[length] % 2)
            wanted[length] -= 1
