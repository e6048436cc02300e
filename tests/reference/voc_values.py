"""usage: voc_values.py STOCKFISH <RECORDS    Prints sf-voc's expected measures, using python-chess."""

import json
import sys

import chess
import chess.engine


def lines(board, depth, only=None):
    found = engine.analyse(board, chess.engine.Limit(depth=depth), multipv=2, game=object(), root_moves=only)
    return {line["pv"][0]: line["wdl"].relative.expectation() for line in found}


def measures(board, played):
    top = lines(board, 5)
    deep, shallow = next(iter(top)), next(iter(lines(board, 1)))

    def value(move):
        return top[move] if move in top else lines(board, 5, [move])[move]

    return {
        "deep_move": deep.uci(),
        "shallow_move": shallow.uci(),
        "voc": max(0, value(deep) - value(shallow)),
        "move_quality": min(0, value(played) - value(deep)),
        "top_two_gap": value(deep) - min(top.values()) if len(top) == 2 else None,
    }


with chess.engine.SimpleEngine.popen_uci(sys.argv[1]) as engine:
    engine.configure({"Hash": 1, "UCI_ShowWDL": True, "UCI_AnalyseMode": False})
    for record in map(json.loads, sys.stdin):
        print(json.dumps(measures(chess.Board(record["fen"]), chess.Move.from_uci(record["played"]))))
