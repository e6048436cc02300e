"""Prints tests/fixtures/chess/rules.jsonl: positions from random games, described by python-chess."""

import json
import random

import chess

GAMES = 40
SHARP = "r3k2r/pPppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/P1PBBPPP/R3K2R w KQkq - 0 1"  # begins every other game
VALUES = {chess.KNIGHT: 320, chess.BISHOP: 330, chess.ROOK: 500, chess.QUEEN: 900}
ENDINGS = {
    chess.Termination.CHECKMATE: "checkmate",
    chess.Termination.STALEMATE: "stalemate",
    chess.Termination.INSUFFICIENT_MATERIAL: "dead_material",
    chess.Termination.SEVENTYFIVE_MOVES: "seventy_five_moves",
}


def phase(board):
    material = sum(VALUES.get(piece.piece_type, 0) for piece in board.piece_map().values())
    if not board.queens or material <= 2600:
        return "endgame"
    return "opening" if board.ply() < 20 else "middlegame"


def describe(board):
    moves = sorted(board.legal_moves, key=lambda m: (m.from_square, m.to_square, m.promotion or 0))
    outcome = board.outcome()
    return {
        "fen": board.fen(),
        "phase": phase(board),
        "ending": outcome and ENDINGS[outcome.termination],
        "moves": " ".join(f"{move.uci()}:{board.san(move)}" for move in moves),
    }


def chance(board):
    """The probability of keeping this position, which is higher if it has a rare kind of move."""
    if board.has_legal_en_passant():
        return 1
    return 0.1 if any(board.generate_castling_moves()) else 0.004


def main():
    rng = random.Random(2026)
    for game in range(GAMES):
        board = chess.Board(SHARP if game % 2 else chess.STARTING_FEN)
        while not board.is_game_over():
            if rng.random() < chance(board):
                print(json.dumps(describe(board)))
            board.push(rng.choice(list(board.legal_moves)))
        print(json.dumps(describe(board)))


if __name__ == "__main__":
    main()
