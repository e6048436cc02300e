"""usage: replay_games.py GAMES.jsonl GAMES.pgn [MAX_PLIES]

Replays elo-play's PGN with python-chess, and checks every move, result and ending against the records.
"""

import collections
import json
import sys
from pathlib import Path

import chess
import chess.pgn

NAMES = {"insufficient_material": "dead_material", "seventyfive_moves": "seventy_five_moves"}


def ending(board, max_plies):
    if outcome := board.outcome():
        name = outcome.termination.name.lower()
        return outcome.result(), NAMES.get(name, name)
    if len(board.move_stack) >= max_plies:
        return "1/2-1/2", "max_plies"
    return "0-1" if board.turn == chess.WHITE else "1-0", "illegal_move"


def main(records, pgn, max_plies=240):
    endings, plies = collections.Counter(), 0
    movetexts = iter(Path(pgn).read_text().split("\n\n")[1::2])
    with open(records) as lines, open(pgn) as games:
        for record in map(json.loads, lines):
            game = chess.pgn.read_game(games)
            board = game.board()
            assert not game.errors and board.fen() == record["fen"]
            for node in game.mainline():
                assert not board.outcome(), f"{record['game_id']} went on after its end"
                board.push(node.move)
            assert [move.uci() for move in board.move_stack] == record["moves"]
            assert ending(board, int(max_plies)) == (record["result"], record["termination"]), record[
                "game_id"
            ]
            assert [game.headers[tag] for tag in ("Result", "Ending")] == [
                record["result"],
                record["termination"],
            ]
            written = game.accept(chess.pgn.StringExporter(headers=False, columns=None))
            assert written.split() == next(movetexts).split(), f"{record['game_id']}: the SAN differs"
            endings[record["termination"]] += 1
            plies += len(record["moves"])
        assert chess.pgn.read_game(games) is None
    print(f"{endings.total()} games and {plies} plies agree: {dict(endings)}")


main(*sys.argv[1:])
