"""Rewrites tests/fixtures/report/games-{expected,boards}.jsonl: the figures of games.jsonl, and its boards.

Needs python-chess. It makes games.jsonl only if that is missing: random games with invented answers, which
are also the fixture of game_version 1.
"""

import json
import math
import random
import statistics
from collections import Counter
from itertools import groupby
from pathlib import Path

import chess

FIXTURES = Path(__file__).parent.parent / "fixtures" / "report"
Z = 1.96
OPPONENTS = {"random": None, "rung": 640, "stockfish:elo=1350": 1350}  # in the report's order
OPENINGS = [
    (chess.STARTING_FEN, ["e2e4", "c7c5"]),
    # Black starts; en passant, castling on both wings, and an under-promotion with a capture.
    ("r3k1nr/7P/8/8/3p4/8/P3P3/R3K2R b KQq - 0 30", ["e8c8", "e2e4", "d4e3", "e1g1", "d8d2", "h7g8n"]),
]
REFUSALS = [("", None, "empty_output"), (" Nf3", None, "invalid_uci"), (" a1b8", "a1b8", "illegal_move")]


def play(rng, board, color, skill, most):
    """Plays on to an ending, and returns it with the result and the attempts."""
    attempts = []
    for _ in range(rng.randrange(3, 12)):
        move = rng.choice(sorted(board.legal_moves, key=str))
        for attempt in range(1, most + 1) if board.turn == color else ():
            legal = rng.random() < skill
            raw, uci, error = (f" {move}", move.uci(), None) if legal else rng.choice(REFUSALS)
            attempts.append(
                {"ply": len(board.move_stack), "attempt": attempt, "raw_output": raw, "move": uci}
                | {"legal": legal, "error": error, "latency_ms": rng.randrange(400, 2000) / 10}
                | {"prompt_tokens": 40 + 30 * attempt, "output_tokens": rng.randrange(1, 9)}
            )
            if legal:
                break
        if attempts and not attempts[-1]["legal"]:
            return "illegal_move", "0-1" if color else "1-0", attempts
        board.push(move)
        if board.is_game_over():
            return board.outcome().termination.name.lower(), board.result(), attempts
    if board.turn == color:
        return "max_plies", "1/2-1/2", attempts
    return rng.choice(["illegal_move", "resignation"]), "1-0" if color else "0-1", attempts


def make_games():
    rng = random.Random(2026)
    for number, (selection, skill, most) in enumerate(
        [("greedy", 0.8, 1), ("retry", 0.5, 3), ("legal-rerank", 1, 1)], 1
    ):
        for fixture in range(12):
            opponent, color = list(OPPONENTS)[fixture % 3], fixture % 2 == 0
            fen, opening = OPENINGS[fixture // 6]
            board = chess.Board(fen)
            for move in opening:
                board.push_uci(move)
            termination, result, attempts = play(rng, board, color, skill, most)
            own, other = chess.COLOR_NAMES[color], chess.COLOR_NAMES[not color]
            yield (
                {"game_version": 1, "game_id": f"{number}{fixture:011x}", "fixture_id": f"{fixture:012x}"}
                | {"pair_id": f"{fixture // 6}{fixture % 3:011x}", "player": "model"}
                | {"player_id": str(number) * 12, "selection": selection, "context": "fen"}
                | {"prompt_id": "b" * 12, "opponent": opponent, "opponent_id": f"{fixture % 3:012x}"}
                | {"color": own, own: "model", other: opponent, f"{own}_rating": None}
                | {f"{other}_rating": OPPONENTS[opponent], "extrapolated": opponent == "rung"}
                | {"opening_id": f"o{fixture // 6}", "fen": fen, "opening_plies": len(opening)}
                | {"max_plies": 240}
                | {"result": result, "termination": termination, "moves": list(map(str, board.move_stack))}
                | {"attempts": attempts, "seconds": 1.5}
            )


def wilson(p, n):
    """The two roots of (p - x)^2 = z^2 x (1 - x) / n."""
    a, b = 1 + Z * Z / n, 2 * p + Z * Z / n
    root = math.sqrt(b * b - 4 * a * p * p)
    return {"lower": (b - root) / (2 * a), "upper": (b + root) / (2 * a)}


def rate(clusters):
    """A rate and its interval, from a list of booleans for each game."""
    clusters = [cluster for cluster in clusters if cluster]
    if not clusters:
        return None, None
    n, g = sum(map(len, clusters)), len(clusters)
    p = sum(map(sum, clusters)) / n
    effect = sum(len(cluster) ** 2 for cluster in clusters) / n
    if g > 1 and 0 < p < 1:
        variance = g / (g - 1) * sum((sum(cluster) - p * len(cluster)) ** 2 for cluster in clusters) / n**2
        effect = max(1, variance * (n - 1) / (p * (1 - p)))
    return p, wilson(p, n / effect)


def points_of(game):
    white = {"1-0": 1, "0-1": 0, "1/2-1/2": 0.5}[game["result"]]
    return white if game["color"] == "white" else 1 - white


def results(games):
    points = list(map(points_of, games))
    score = statistics.mean(points)
    return {
        "games": len(games),
        "wins": points.count(1),
        "draws": points.count(0.5),
        "losses": points.count(0),
        "points": sum(points),
        "score": score,
        "intervals": {"score": wilson(score, len(games))},
    }


def elo(opponents, score):
    """Solves by fixed-point iteration, to be independent of the program's bisection."""
    rating = statistics.mean(opponents)
    for _ in range(5000):
        rating += 400 * (score - statistics.mean(1 / (1 + 10 ** ((r - rating) / 400)) for r in opponents))
    return round(rating, 2)


def rating(games):
    rated = [game for game in games if OPPONENTS[game["opponent"]]]
    opponents, figures = [OPPONENTS[game["opponent"]] for game in rated], results(rated)
    scores = {"elo": figures["score"]} | figures["intervals"]["score"]
    bounds = {key: elo(opponents, score) for key, score in scores.items()}
    return {"rated_games": len(rated), "rating": {"status": "estimated", "extrapolated": True} | bounds}


def costs(attempts):
    return {
        "prompt_tokens": sum(attempt["prompt_tokens"] for attempt in attempts),
        "output_tokens": sum(attempt["output_tokens"] for attempt in attempts),
        "seconds": sum(attempt["latency_ms"] for attempt in attempts) / 1000,
    }


def summary(games):
    turns = [[list(turn) for _, turn in groupby(game["attempts"], lambda a: a["ply"])] for game in games]
    attempts = [attempt for game in games for attempt in game["attempts"]]
    forfeits = [points_of(game) for game in games if game["termination"] == "illegal_move"]
    count, total = sum(map(len, turns)), costs(attempts)
    constrained = games[0]["selection"] == "legal-rerank"
    moved = [[turn[0]["ply"] < len(g["moves"]) for turn in own] for g, own in zip(games, turns, strict=True)]
    generated = {
        "retried_turns": sum(attempt["attempt"] == 2 for attempt in attempts),
        "attempts_per_move": len(attempts) / count,
        "errors": {error: sum(a["error"] == error for a in attempts) for _, _, error in REFUSALS},
    } | {f"assistance_{key}": cost for key, cost in costs([a for a in attempts if a["attempt"] > 1]).items()}
    out = results(games) | rating(games) | (dict.fromkeys(generated) if constrained else generated)
    for key, clusters in {
        "game_completion_rate": [[game["termination"] != "illegal_move"] for game in games],
        "selected_move_legal_rate": moved,
        "eventual_legal_rate": [] if constrained else moved,
        "first_attempt_legal_rate": [] if constrained else [[t[0]["legal"] for t in own] for own in turns],
        "correction_success_rate": [[t[-1]["legal"] for t in own if len(t) > 1] for own in turns],
    }.items():
        out[key], out["intervals"][key] = rate(clusters)
    return out | {
        "kind": "games",
        "player_id": games[0]["player_id"],
        "constrained": constrained,
        "by_opponent": [
            {"opponent": name, "rating": strength, "extrapolated": name == "rung"}
            | results([game for game in games if game["opponent"] == name])
            for name, strength in OPPONENTS.items()
        ],
        "by_color": {c: results([game for game in games if game["color"] == c]) for c in chess.COLOR_NAMES},
        "endings": Counter(game["termination"] for game in games),
        "forfeits": forfeits.count(0),
        "opponent_forfeits": forfeits.count(1),
        "mean_plies": statistics.mean(len(game["moves"]) for game in games),
        "turns": count,
        "latency_mean_ms": 1000 * total["seconds"] / count,
        "answer_seconds": total.pop("seconds"),
        **total,
    }


def boards(game):
    board = chess.Board(game["fen"])
    out = {"game_id": game["game_id"], "san": [], "boards": [board.board_fen()]}
    for move in map(chess.Move.from_uci, game["moves"]):
        out["san"].append(board.san_and_push(move))
        out["boards"].append(board.board_fen())
    return out


def write(name, records):
    (FIXTURES / name).write_text("".join(json.dumps(r, separators=(",", ":")) + "\n" for r in records))


if not (FIXTURES / "games.jsonl").exists():
    write("games.jsonl", make_games())
played = list(map(json.loads, (FIXTURES / "games.jsonl").read_text().splitlines()))
write("games-expected.jsonl", [summary(list(own)) for _, own in groupby(played, lambda g: g["player_id"])])
write("games-boards.jsonl", map(boards, played[:12]))
