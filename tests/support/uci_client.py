"""usage: uci_client.py COMMAND...

Plays whole games against a UCI engine with python-chess, and prints a record for each game.
"""

import json
import random
import sys

import chess
import chess.engine

LICHESS_BOT = {
    "Move Overhead": 100,
    "Threads": 4,
    "Hash": 512,
    "SyzygyPath": "./syzygy/",
    "UCI_ShowWDL": True,
}
CLOCK = chess.engine.Limit(white_clock=600, black_clock=600, white_inc=1, black_inc=1)

with chess.engine.SimpleEngine.popen_uci(sys.argv[1:], timeout=60) as engine:
    engine.configure(LICHESS_BOT)
    for game, color in enumerate(chess.COLORS):
        board, chance, turns = chess.Board(), random.Random(game), []
        while not board.is_game_over():
            if board.turn == color:
                played = engine.play(board, CLOCK, game=game, ponder=True, info=chess.engine.INFO_ALL)
                turns.append(
                    {"fen": board.fen(), "sent": played.move.uci(), "said": played.info.get("string")}
                )
            board.push(played.move if board.turn == color else chance.choice(list(board.legal_moves)))
        print(json.dumps({"won": board.outcome().winner == color, "turns": turns}))
    with engine.analysis(chess.Board(), root_moves=[chess.Move.from_uci("h2h3")]) as analysis:
        engine.ping()
    assert analysis.wait().move.uci() == "h2h3"
