"""Rewrites tests/fixtures/report/compare-expected.jsonl: how the players of the fixtures differ.

Needs python-chess, SciPy and statsmodels. A difference is the slope of a regression on which run an
observation is from, with statsmodels' cluster-robust covariance.
"""

import json
from collections import defaultdict
from itertools import groupby, pairwise

import numpy as np
import statsmodels.api as sm
from report_figures import FIXTURES, observations, write
from scipy import optimize, stats

TOTALS = ("tokens", "seconds")


def regress(rows):
    """Each row is (run, cluster, value)."""
    run, cluster, value = zip(*rows, strict=True)
    groups = np.unique(cluster, return_inverse=True)[1]
    fit = sm.OLS(np.array(value, float), sm.add_constant(np.array(run, float))).fit(
        cov_type="cluster", cov_kwds={"groups": groups, "use_correction": False}
    )
    count = min(len({row[1] for row in rows if row[0] == side}) for side in (0, 1))
    (a, slope), out = fit.params, {"clusters": count, "lower": None, "upper": None}
    if count >= 6:
        reach = stats.t.ppf(0.975, count - 1) * np.sqrt(max(0, fit.cov_params()[1, 1]) * count / (count - 1))
        out |= {"lower": slope - reach, "upper": slope + reach}
    return out | {"a": a, "b": a + slope, "difference": slope}


def contrast(key, rows):
    if len({row[0] for row in rows}) < 2:
        return None
    out = regress(rows)
    if key.endswith(("_ms", "_seconds", "average_centipawn_regret")):
        out |= {"lower": None, "upper": None}
    if key.endswith(("rate", "accuracy", "score")) and out["lower"] is not None:
        padded = regress([*rows, (0, "A wins", 1), (1, "A wins", 0), (0, "B wins", 0), (1, "B wins", 1)])
        out |= {"lower": max(-1, padded["lower"]), "upper": min(1, padded["upper"])}
    out["within_noise"] = bool(out["lower"] is None or out["lower"] - 1e-9 <= 0 <= out["upper"] + 1e-9)
    return out


def compare_moves(a, b):
    rows = defaultdict(list)
    for pair in zip(a, b, strict=True):
        values = [observations(record)[0] for record in pair]
        for key in sorted(values[0].keys() | values[1].keys()):
            both = key in values[0] and key in values[1]
            rows[key] += [(run, pair[0]["game_id"], values[run][key]) for run in (0, 1) if both]
    out = {key: contrast(key, found) for key, found in rows.items()}
    for key, source, share in [
        ("median_centipawn_regret", "average_centipawn_regret", 0.5),
        ("latency_p95_ms", "latency_mean_ms", 0.95),
    ]:
        x, y = (np.quantile([row[2] for row in rows[source] if row[0] == run], share) for run in (0, 1))
        out[key] = {"a": x, "b": y, "difference": y - x}
    return out | {"kind": "moves", "positions": len(a), "games": len({record["game_id"] for record in a})}


def anchor(game):
    return game["white_rating"] or game["black_rating"]


def game_values(game):
    turns = [list(turn) for _, turn in groupby(game["attempts"], lambda attempt: attempt["ply"])]
    white = {"1-0": 1, "0-1": 0, "1/2-1/2": 0.5}[game["result"]]
    points = white if game["color"] == "white" else 1 - white

    def cost(attempts, field):
        return [sum(attempt[field] for attempt in attempts) / (1000 if field == "latency_ms" else 1)]

    retries = [attempt for attempt in game["attempts"] if attempt["attempt"] > 1]
    generated = {
        "first_attempt_legal_rate": [turn[0]["legal"] for turn in turns],
        "eventual_legal_rate": [turn[-1]["legal"] for turn in turns],
        "correction_success_rate": [turn[-1]["legal"] for turn in turns if len(turn) > 1],
        "attempts_per_move": list(map(len, turns)),
        "assistance_prompt_tokens": cost(retries, "prompt_tokens"),
        "assistance_output_tokens": cost(retries, "output_tokens"),
        "assistance_seconds": cost(retries, "latency_ms"),
    }
    return (dict.fromkeys(generated, ()) if game["selection"] == "legal-rerank" else generated) | {
        "score": [points],
        "rated score": [points] if anchor(game) else [],
        "game_completion_rate": [game["termination"] != "illegal_move"],
        "selected_move_legal_rate": [turn[-1]["legal"] for turn in turns],
        "mean_plies": [len(game["moves"])],
        "latency_mean_ms": [sum(attempt["latency_ms"] for attempt in turn) for turn in turns],
        "prompt_tokens": cost(game["attempts"], "prompt_tokens"),
        "output_tokens": cost(game["attempts"], "output_tokens"),
        "answer_seconds": cost(game["attempts"], "latency_ms"),
    }


def elo(anchors, score):
    return optimize.brentq(lambda r: np.mean(1 / (1 + 10 ** ((anchors - r) / 400))) - score, -5000, 9000)


def compare_games(a, b):
    rows = defaultdict(list)
    for run, games in enumerate((a, b)):
        for game in games:
            for key, values in game_values(game).items():
                rows[key] += [(run, game["pair_id"], value) for value in values]
    rows = {
        key: [(run, pair, value * (len(a) if key.endswith(TOTALS) else 1)) for run, pair, value in found]
        for key, found in rows.items()
    }
    out = {key: contrast(key, found) for key, found in rows.items()}
    rated, anchors = out.pop("rated score"), np.array([anchor(game) for game in a if anchor(game)])
    x, y = (elo(anchors, rated[side]) for side in "ab")
    out["rating"] = {"a": x, "b": y, "difference": y - x, "clusters": rated["clusters"]}
    return out | {"kind": "games", "games": len(a), "pairs": len({game["pair_id"] for game in a})}


def neighbours(name):
    records = map(json.loads, (FIXTURES / name).read_text().splitlines())
    return pairwise(list(own) for _, own in groupby(records, lambda record: record["player_id"]))


write(
    "compare-expected.jsonl",
    [compare_moves(*pair) for pair in neighbours("moves.jsonl")]
    + [compare_games(*pair) for pair in neighbours("games.jsonl")],
)
