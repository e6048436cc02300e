"""Computes tests/fixtures/scratch/planes.tsv: positions of random games, each with a checksum of its planes.

tools/setup.sh chess && build/venv-chess/bin/python tests/reference/plane_values.py
"""

import itertools
import random
import sys
from pathlib import Path

import chess

ROOT = Path(__file__).resolve().parents[2]
sys.path.append(str(ROOT / "bench"))
from board_planes import planes  # noqa: E402

chance, board, lines, used = random.Random(1), chess.Board(), [], set()
while len(lines) < 150:
    board.push(chance.choice(list(board.legal_moves)))
    if board.is_game_over() or board.ply() > 160:
        board.reset()
    if chance.random() < 0.1 or board.has_legal_en_passant():
        values = list(itertools.chain(*planes(board)))
        used |= {index % 48 for index, value in enumerate(values) if value}
        lines.append(
            f"{board.fen()}\t{sum(round(8 * v) * (i * i % 10007 + 1) for i, v in enumerate(values))}\n"
        )
assert len(used) == 48
(ROOT / "tests/fixtures/scratch/planes.tsv").write_text("".join(lines))
