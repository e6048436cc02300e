"""usage: selfplay_pairs.py GAMES.pgn

Prints, by python-chess, the game, FEN and move of each pair that self-play should keep from these games.
fixtures/play/self-play-1.pairs is this output for the games in self-play-1.journal.
"""

import sys

import chess
import chess.pgn

seen = set()
with open(sys.argv[1]) as file:
    while game := chess.pgn.read_game(file):
        outcome = game.end().board().outcome()
        assert not game.errors and outcome.result() == game.headers["Result"]
        board = game.board()
        for move in game.mainline_moves():
            pair = f"{board.fen()} {move.uci()}"
            if outcome.winner in (None, board.turn) and pair not in seen:
                seen.add(pair)
                print(game.headers["GameId"], pair)
            board.push(move)
