"""usage: timed_moves.py | time_figures.py >fixtures/move-times/figures.jsonl

Computes report's expected figures for move times, with pandas, statsmodels and python-chess."""

import json
import sys

import chess
import numpy as np
import pandas as pd
import statsmodels.formula.api as smf

VALUES = {chess.PAWN: 1, chess.KNIGHT: 3.2, chess.BISHOP: 3.3, chess.ROOK: 5, chess.QUEEN: 9}
MEASURES = ["voc", "move_quality", "top_two_gap", "oracle_stop"]


def estimate(value, error):
    return {"value": value, "lower": value - 1.96 * error, "upper": value + 1.96 * error}


def clustered(formula, moves, term):
    groups = {"groups": moves.game_id.factorize()[0], "use_correction": False}
    fit = smf.ols(formula, moves).fit(cov_type="cluster", cov_kwds=groups)
    games = moves.game_id.nunique()
    return estimate(fit.params[term], fit.bse[term] * np.sqrt(games / (games - 1)))


def correlation(moves, x):
    """The delta method, with each game's influence found by nudging its weight."""

    def weighted(weights):
        c = np.cov(moves[x], moves.y, aweights=weights)
        return c[0, 1] / np.sqrt(c[0, 0] * c[1, 1])

    nudges = [1e-4 * (moves.game_id == game) for game in moves.game_id.unique()]
    influences = np.array([(weighted(1 + nudge) - weighted(1 - nudge)) / 2e-4 for nudge in nudges])
    return estimate(moves[x].corr(moves.y), np.sqrt(len(nudges) * influences.var(ddof=1)))


def mixed(moves, *terms):
    """Standard errors are those of generalised least squares at the fitted variances."""
    model = smf.mixedlm("y ~ " + " + ".join(terms), moves, groups=moves.player)
    fit = model.fit(method="bfgs", gtol=1e-8)
    between = fit.cov_re.iloc[0, 0]
    v = fit.scale * np.eye(len(moves)) + between * np.equal.outer(model.groups, model.groups)
    errors = np.sqrt(np.diag(np.linalg.inv(model.exog.T @ np.linalg.solve(v, model.exog))))
    slopes = [estimate(*pair) for pair in zip(fit.fe_params, errors, strict=True)]
    return slopes[1:], np.sqrt(between), np.sqrt(fit.scale)


def bins(moves, x):
    tops = moves[x].quantile(np.arange(1, 10) / 10)
    return [
        {"x": part[x].mean(), "moves": len(part)}
        | (clustered("y ~ 1", part, "Intercept") if part.game_id.nunique() > 1 else {})
        for _, part in moves.groupby(np.searchsorted(tops, moves[x]))
    ]


def histogram(values, width, top=np.inf):
    first = np.floor(values.min() / width + 1e-9)
    last = min(np.floor(values.max() / width + 1e-9) + 1, top / width)
    edges = np.round(np.arange(first, last + 0.5) * width, 9)
    return {"from": edges[0], "width": width, "moves": np.histogram(values, edges)[0].tolist()}


def predictor(moves, x, in_full):
    moves = moves.dropna(subset=x)
    figures = {"name": x, "moves": len(moves), "mean": moves[x].mean(), "correlation": correlation(moves, x)}
    if x == "voc":
        figures["positive_rate"] = (moves.voc > 0.005).mean()
    if x in MEASURES:
        figures["adjusted_slope"] = mixed(moves, "log_clock", "ply", "legal_moves", x)[0][3]
        width = np.ceil((moves[x].max() + 1) / 20) if x == "oracle_stop" else 0.05
        figures["histogram"] = histogram(
            moves[x], width, {"move_quality": 0, "top_two_gap": 1}.get(x, np.inf)
        )
    if in_full and x in ("clock", "pieces", "voc"):
        figures["bins"] = bins(moves, x)
        figures["by_ply_tertile"] = [
            {"first_ply": int(part.ply.min()), "last_ply": int(part.ply.max()), "bins": bins(part, x)}
            for _, part in moves.groupby(pd.qcut(moves.ply, 3))
        ]
    return figures


def one_ply(ply, moves, timed):
    figures = {"ply": ply, "moves": len(moves), "premove_rate": (moves.seconds == 0).mean()}
    both = timed[["y", "log_clock"]]
    both = both - both.groupby(timed.time_control).transform("mean")
    if len(timed) <= 30:
        return figures | {"elasticity": None}
    if both.log_clock.std() < 1e-9:
        return figures | {"elasticity": {"value": None}}
    fit = smf.ols("y ~ log_clock", both).fit()
    return figures | {"elasticity": estimate(fit.params.log_clock, fit.bse.log_clock)}


def counts(moves):
    return {
        "games": moves.game_id.nunique(),
        "players": moves.player.nunique(),
        "moves": len(moves),
        "premove_rate": (moves.seconds == 0).mean(),
    }


def scope(moves, pooled=False):
    t = moves[moves.seconds > 0].copy()
    t["y"], t["log_clock"] = np.log(t.seconds), np.log(t.clock)
    if pooled:
        t[["y", "log_clock"]] -= t.groupby("time_control")[["y", "log_clock"]].transform("mean")
        t["clock"], t["opponent_clock"] = t.clock / t.base, t.opponent_clock / t.base
    t["less_ply"] = t.y - t.groupby("ply").y.transform("median")
    t["less_player"] = t.less_ply - t.groupby(["game_id", "player"]).y.transform("median")
    slopes, between, within = mixed(t, "log_clock", "ply")
    names = ["clock", "opponent_clock", "ply", "legal_moves", "pieces", "material", *MEASURES]
    return counts(moves) | {
        "timed_moves": len(t),
        "median_seconds": t.seconds.median(),
        "histogram": histogram(np.log2(t.seconds), 1),
        "elasticity": clustered("y ~ log_clock", t, "log_clock"),
        "elasticity_less_ply": clustered("less_ply ~ log_clock", t, "log_clock"),
        "elasticity_less_player": clustered("less_player ~ log_clock", t, "log_clock"),
        "mixed_elasticity": slopes[0],
        "mixed_ply_slope": slopes[1],
        "player_deviation": between,
        "noise_deviation": within,
        "by_ply": [one_ply(ply, part, t[t.ply == ply]) for ply, part in moves.groupby("ply")],
        "predictors": [predictor(t, x, pooled) for x in names],
    }


def features(record):
    board = chess.Board(record["fen"])
    return record | {
        "base": int(record["time_control"].split("+")[0]),
        "legal_moves": board.legal_moves.count(),
        "pieces": sum(len(board.pieces(kind, side)) for kind in range(2, 6) for side in chess.COLORS),
        "material": round(
            sum(value * len(board.pieces(kind, board.turn)) for kind, value in VALUES.items()), 1
        ),
    }


everything = pd.DataFrame(features(json.loads(line)) for line in sys.stdin)
summary = counts(everything) | {
    "by_time_control": [
        {"time_control": name} | scope(part) for name, part in everything.groupby("time_control")
    ],
    "pooled": scope(everything[everything.base >= 180], pooled=True),
}
print(json.dumps(json.loads(json.dumps(summary), parse_float=lambda text: float(f"{float(text):.9g}"))))
