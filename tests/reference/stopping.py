"""Checks stop-oracle and stop-eval by brute force.

stopping.py episodes                        prints seeded halt rewards, many of them with ties
stopping.py oracle COST EXPONENT KEEP       checks stop-oracle's records, on stdin; KEEP: maintenance cost
stopping.py contest EPISODES STOPS SUMMARY  checks stop-eval's records and report's summary of them
"""

import itertools
import json
import math
import random
import statistics
import sys


def near(got, want, tolerance=1e-7):
    assert abs(got - want) <= tolerance * max(1, abs(want)), (got, want)


def read(path):
    with open(path) as file:
        return [json.loads(line) for line in file]


def episodes():
    draw = random.Random(9)
    for i in range(300):
        rewards = [round(draw.uniform(-1, 1), 1 + i % 3) for _ in range(draw.randint(1, 14))]
        snapshots = [{"nodes": 1 + 25 * (t + 1)} for t in range(len(rewards))]
        print(json.dumps({"halt_rewards": rewards, "snapshots": snapshots}))


def check_oracle(record, price, exponent, maintenance):
    budget = record["budget"]
    h = record["halt_rewards"][:budget]

    def cost(t):
        if not budget:
            return price * ((t + 1) ** exponent - t**exponent)
        time = 18.537 * ((budget - t + 1.5) ** -1.8 - (budget - t + 2.5) ** -1.8)
        return time + maintenance * (record["snapshots"][t]["nodes"] / 30) ** 1.1

    def stopping(start, stop):
        reward = h[stop] if stop < len(h) else -1 if len(h) == budget else h[-1]
        return reward - sum(cost(t) for t in range(start, stop))

    returns = [stopping(0, j) for j in range(len(h))]
    best = max(returns)
    assert record["oracle_stop"] == next(j for j, r in enumerate(returns) if r > best - 1e-10)
    near(record["oracle_value"], best)
    for t, advantage in zip(range(len(h)), record["advantages"], strict=True):
        near(advantage, max(stopping(t, j) for j in range(t + 1, len(h) + 1)) - h[t])

    chances = [math.exp(r) / sum(map(math.exp, returns)) for r in returns]
    rises = [b > a for a, b in itertools.pairwise(h) if a != b]
    near(record["halt_reward_range"], max(h) - min(h))
    near(record["optimal_vs_second_best_gap"], best - sorted(returns)[-min(2, len(h))])
    near(record["return_variance"], statistics.pvariance(returns))
    near(record["softmax_entropy"], -sum(p * math.log(p) for p in chances if p))
    near(record["regret_of_always_halt"], best - h[0])
    assert record["reward_curvature"] == sum(a != b for a, b in itertools.pairwise(rises))


def stop_of(rule, record):
    kind, _, number = rule.partition(":")
    budget, last = record["budget"] or record["max_expansions"], len(record["advantages"]) - 1
    for t, snapshot in enumerate(record["snapshots"][:last]):
        q = sorted(snapshot["q"])
        gap = q[-1] - q[-2] if len(q) > 1 else 2
        reached = {"fixed": t + 1, "nodes": snapshot["nodes"], "gap": gap, "fraction": t / budget}.get(kind)
        if kind == "now" or (kind == "left" and budget - t <= int(number)):
            return t
        if reached is not None and reached >= float(number) - 1e-12:
            return t
    return last


def regret(record, stop):
    return record["oracle_value"] - record["halt_rewards"][stop] + sum(record["step_costs"][:stop])


def check_contest(training, held_out, summary):
    assert summary["episodes"] == len(held_out)
    assert [rule["regret"] for rule in summary["rules"]] == sorted(
        rule["regret"] for rule in summary["rules"]
    )
    regrets = {}
    for rule in summary["rules"]:
        name = rule["rule"]
        stops = [next(s["stop"] for s in record["stops"] if s["rule"] == name) for record in held_out]
        pairs = list(zip(held_out, stops, strict=True))
        assert " " in name or all(stop == stop_of(name, record) for record, stop in pairs), name
        regrets[name] = [regret(*pair) for pair in pairs]
        near(rule["regret"], statistics.mean(regrets[name]))
        near(rule["expansions"], statistics.mean(stops) + 1)
        near(rule["exact_stop"], statistics.mean(stop == r["oracle_stop"] for r, stop in pairs))
        near(
            rule["first_action"], statistics.mean((stop == 0) == (r["oracle_stop"] == 0) for r, stop in pairs)
        )

    def trained(name):
        return sum(regret(record, stop_of(name, record)) for record in training)

    for kind in "fixed", "left":
        chosen = next(name for name in regrets if name.startswith(kind))
        near(trained(chosen), min(trained(f"{kind}:{n}") for n in range(1, 121)))
    for t, (expansions, returned) in enumerate(summary["fixed_curve"]):
        stops = [(record, stop_of(f"fixed:{t + 1}", record)) for record in held_out]
        near(expansions, statistics.mean(stop + 1 for _, stop in stops))
        near(
            returned, statistics.mean(record["oracle_value"] - regret(record, stop) for record, stop in stops)
        )

    games = {}
    for record, never, now in zip(held_out, regrets["never"], regrets["now"], strict=True):
        games.setdefault(record["game_id"], []).append(never - now)
    draw = random.Random(1)
    resamples = (draw.choices(list(games.values()), k=len(games)) for _ in range(4000))
    cuts = statistics.quantiles((statistics.fmean(itertools.chain(*drawn)) for drawn in resamples), n=40)
    got = next(rule for rule in summary["rules"] if rule["rule"] == "never")["regret_less"]["now"]
    near(got["lower"], cuts[0], (cuts[-1] - cuts[0]) / 10)
    near(got["upper"], cuts[-1], (cuts[-1] - cuts[0]) / 10)


if sys.argv[1] == "episodes":
    episodes()
elif sys.argv[1] == "oracle":
    print(
        sum(1 for line in sys.stdin if not check_oracle(json.loads(line), *map(float, sys.argv[2:]))), "agree"
    )
else:
    check_contest(
        [r for r in read(sys.argv[2]) if r["split"] == "train"], read(sys.argv[3]), *read(sys.argv[4])
    )
