"""Writes tests/fixtures/puzzle-data/: made-up puzzles in both formats, and python-chess's view of them."""

import json
import random
from pathlib import Path

import chess

FOLDER = Path(__file__).parent.parent / "fixtures" / "puzzle-data"
SPECIAL = [
    ("r3k2r/8/8/8/8/8/8/R3K2R w KQkq - 3 20", "e1g1 e8c8 f1f2 d8d1"),  # castling, by both
    ("4k3/7r/8/8/8/8/P7/R3K3 b Q - 0 30", "h7h6 e1d1 h6h5 a1b1"),  # the right is lost on the way
    ("4k3/8/8/8/3p4/8/4P3/4K3 w - - 9 40", "e2e4 d4e3"),  # en passant
    ("8/8/8/8/k2p3R/8/4P3/4K3 w - - 9 40", "e2e4 a4b5"),  # en passant, were it not pinned
    ("1n2k3/P7/8/8/8/8/8/4K2R b - - 70 50", "e8d7 a7b8n"),  # an underpromotion, and a high clock
    ("2r3k1/5ppp/8/8/8/8/3R1PPP/3R2K1 b - - 0 30", "h7h6 d2d8 c8d8 d1d8 g8h7"),  # a spare last move
    ("r5k1/5ppp/8/8/8/8/3R1PPP/3R2K1 b - - 0 30", "a8c8 d2d8 c8d8 d1d8"),  # mate in two
]


def random_puzzle(rng):
    board = chess.Board()
    for _ in range(rng.randrange(10, 90)):
        board.push(rng.choice(sorted(board.legal_moves, key=str)))
    fen, moves = board.fen(), []
    for _ in range(2 * rng.randrange(1, 4)):
        moves.append(rng.choice(sorted(board.legal_moves, key=str)))
        board.push(moves[-1])
    return fen, " ".join(map(str, moves))


def twin(board, move, flip, mirror):
    if mirror and board.castling_rights:
        return None
    squares = [move.from_square, move.to_square]
    if flip:
        board, squares = board.mirror(), [chess.square_mirror(s) for s in squares]
    if mirror:
        board = board.transform(chess.flip_horizontal)
        squares = [chess.lsb(chess.flip_horizontal(chess.BB_SQUARES[s])) for s in squares]
    move = chess.Move(*squares, move.promotion)
    assert board.is_valid() and move in board.legal_moves
    return [board.fen(), move.uci()]


rng = random.Random(6)
rows = ["PuzzleId,FEN,Moves,Rating,RatingDeviation,Popularity,NbPlays,Themes,GameUrl,OpeningTags"]
text, expected = [], []
for number, (fen, moves) in enumerate([*SPECIAL, *(random_puzzle(rng) for _ in range(8))]):
    themes, rating = rng.sample(["fork", "pin", "endgame", "short"], number % 3), rng.randrange(400, 3000)
    rows.append(f"p{number},{fen},{moves},{rating},80,90,100,{' '.join(themes)},,")
    text.append("<|puzzle-start|>")
    board, line = chess.Board(fen), [*map(chess.Move.from_uci, moves.split())]
    for ply, move in enumerate(line):
        if ply % 2:
            record = {"position_id": f"p{number}-{ply // 2}", "puzzle_id": f"p{number}", "index": ply // 2}
            record |= {"fen": board.fen(), "solution": move.uci(), "themes": themes, "rating": rating}
            record["puzzle_length"] = len(line) // 2
            twins = {"flip": (1, 0), "mirror": (0, 1), "both": (1, 1)}
            expected.append(
                {"record": record} | {name: twin(board, move, *how) for name, how in twins.items()}
            )
            text += ["<|position-start|>", f"FEN: {board.fen()}", f"Best move (UCI): {move}"]
            text += [f"Best move (SAN): {board.san(move)}", "<|position-end|>"]
        board.push(move)
    text.append("<|puzzle-end|>")

for name, lines in [
    ("puzzles.csv", rows),
    ("puzzles.txt", text),
    ("expected.jsonl", [json.dumps(item, separators=(",", ":")) for item in expected]),
]:
    (FOLDER / name).write_text("\n".join(lines) + "\n")
