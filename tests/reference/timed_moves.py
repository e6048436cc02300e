"""Writes synthetic records of move-times, some with sf-voc's measures. The output never varies."""

import json
import math
import random

FENS = [
    "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1",
    "r3k2r/p1ppqpb1/bn2pnp1/3PN3/1p2P3/2N2Q1p/PPPBBPPP/R3K2R w KQkq - 0 1",
    "8/2p5/3p4/KP5r/1R3p1k/8/4P1P1/8 b - - 0 1",
    "r3k2r/Pppp1ppp/1b3nbN/nP6/BBP1P3/q4N2/Pp1P2PP/R2Q1RK1 w kq - 0 1",
    "rnbq1k1r/pp1Pbppp/2p5/8/2B5/8/PPP1NnPP/RNBQK2R w KQ - 1 8",
]
draw = random.Random(1).random  # the one method whose values Python promises to keep


def game(number, base, increment):
    players = [number % 7, 7 + number % 5]
    clocks = [base, base]
    for ply in range(2, 10 + number % 5):
        side, position, voc = ply % 2, int(draw() * len(FENS)), round(max(0, draw() - 0.4), 3)
        pace = math.exp(players[side] / 8 + position / 5 + voc + 1.5 * draw() - 4.5)
        seconds = 0 if draw() < 0.1 else round(min(clocks[side], pace * clocks[side] ** 0.8 * 2), 1)
        record = {"game_id": f"g{number}", "ply": ply, "fen": FENS[position], "player": f"p{players[side]}"}
        record |= {"time_control": f"{base}+{increment}", "seconds": seconds}
        record |= {"clock": clocks[side], "opponent_clock": clocks[1 - side]}
        if draw() < 0.6:
            record |= {"voc_id": "v", "voc": voc, "move_quality": -round(max(0, draw() - 0.5), 3)}
            record |= {"top_two_gap": round(draw(), 3), "oracle_stop": int(50 * draw() ** 3)}
        yield record
        clocks[side] = round(clocks[side] - seconds + increment, 1)


for number, control in enumerate([(179, 5)] * 12 + [(180, 0)] * 40 + [(600, 2)] * 14):
    for record in game(number, *control):
        print(json.dumps(record))
