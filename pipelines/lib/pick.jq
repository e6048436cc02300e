# Builds pick.json. The input is an array of the run's curve (from report), the comparison of the base model with
# the best checkpoint, and, if there is a runner-up, its comparison with the best checkpoint (both from compare).

# How much less regret the best checkpoint (b) has than the other player (a). compare's interval is for b - a, so
# its ends are negated and swapped.
def lead: select(.) | .overall_centipawn_regret as $m | {
    over: .a.player,
    lead: ($m.a - $m.b),
    lower: ($m.upper | if . then 0 - . else . end),
    upper: ($m.lower | if . then 0 - . else . end),
    confidence,
    within_noise: $m.within_noise
};

def cp: . * 10 | round / 10 + 0;

def sentence($role): select(.) | "Its lead over \($role) is \(.lead | cp) cp" +
    if .lower == null then ", within noise: there are too few games for an interval."
    else " (\(.lower | cp) to \(.upper | cp), at \(.confidence * 10000 | floor / 100)%): " +
        if .within_noise then "within noise." else "beyond noise." end
    end;

. as [$curve, $base, $runner_up] | {
    pick_version: 1,
    $run_id,
    best: "checkpoints/\($base.b.player | rtrimstr(" (assisted)"))",
    step: $base.b.checkpoint_step,
    metric: "overall_centipawn_regret",
    value: $base.overall_centipawn_regret.b,
    base_wins: ($curve.ranking[0] == 0),
    over_base: ($base | lead),
    over_runner_up: (($runner_up | lead) // null),
    $curve
} | .verdict = [
    "The best checkpoint is \($base.b.player), with an overall regret of \(.value | cp) cp" +
        " on \($curve.positions) validation positions.",
    (.over_runner_up | sentence("the runner-up, \(.over),")),
    (.over_base | sentence("the base")),
    (select(.base_wins) | "Warning: the base model did better than every checkpoint.")
]
