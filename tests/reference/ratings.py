"""usage: ratings.py make | glicko2 | mle    Makes seeded games, or rates those on stdin."""

import json
import math
import random
import sys

ANCHORS = {"low": 1200, "high": 1900}
SCALE = 400 / math.log(10)


def root(falling, low, high):
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if falling(middle) > 0 else (low, middle)
    return low


def expected(lead):
    return 1 / (1 + math.exp(-lead / SCALE))


def make_games():
    rng = random.Random(1)
    truth = ANCHORS | {f"p{i}": 1000 + 200 * i for i in range(6)}
    for _ in range(400):
        white, black = rng.sample(sorted(truth), 2)
        halves = sum(rng.random() < expected(truth[white] - truth[black]) for _ in range(2))
        game = {"white": white, "black": black, "result": ["0-1", "1/2-1/2", "1-0"][halves]}
        print(json.dumps(game | {"white_rating": ANCHORS.get(white), "black_rating": ANCHORS.get(black)}))


def glicko_step(own, other, points):
    (rating, rd, sigma), phi = own, own[1] / SCALE
    g = 1 / math.sqrt(1 + 3 * (other[1] / SCALE / math.pi) ** 2)
    e = expected(g * (rating - other[0]))
    v = 1 / (g * g * e * (1 - e))
    delta = v * g * (points - e)

    def f(x):
        wide = phi**2 + v + math.exp(x)
        return math.exp(x) * (delta**2 - wide) / (2 * wide**2) - (x - 2 * math.log(sigma)) / 0.25

    sigma = math.exp(root(f, -10, 0) / 2)
    rd = SCALE / math.sqrt(1 / (phi**2 + sigma**2) + 1 / v)
    return rating + rd**2 / SCALE * g * (points - e), rd, sigma


def glicko2(games):
    state = {name: (rating, 30, 0) for name, rating in ANCHORS.items()}
    for white, black, points in games:
        a, b = (state.get(name, (1500, 350, 0.06)) for name in (white, black))
        for name, own, other, score in (white, a, b, points), (black, b, a, 1 - points):
            state[name] = own if name in ANCHORS else glicko_step(own, other, score)
    return {name: value[:2] for name, value in state.items()}


def fit(games, bonus=None):
    """A bonus of points for one player moves its rating by the bonus times its variance."""
    ratings = {name: ANCHORS.get(name, 1500) for game in games for name in game[:2]}
    for _ in range(150):
        for name in sorted(ratings.keys() - ANCHORS.keys()):
            own = [(b, p) if w == name else (w, 1 - p) for w, b, p in games if name in (w, b)]
            odds = [expected(ratings[name] - ratings[other]) for other, _ in own]
            slope = sum(p for _, p in own) - sum(odds) + 1e-3 * (name == bonus)
            ratings[name] += SCALE * slope / max(sum(p * (1 - p) for p in odds), abs(slope))
    return ratings


def mle(games):
    ratings = fit(games)
    return {name: (r, math.sqrt(SCALE * (fit(games, name)[name] - r) / 1e-3)) for name, r in ratings.items()}


if sys.argv[1] == "make":
    make_games()
else:
    points = {"1-0": 1, "1/2-1/2": 0.5, "0-1": 0}
    played = [(g["white"], g["black"], points[g["result"]]) for g in map(json.loads, sys.stdin)]
    print(json.dumps({"glicko2": glicko2, "mle": mle}[sys.argv[1]](played)))
