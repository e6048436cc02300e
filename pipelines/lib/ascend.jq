# What ascend.sh can do in $budget seconds of training. The input is the steps of its probe, which labelled $probe
# positions in $labelling seconds, wrote $bytes for them, and reranked eight in $reranking.
def duration: if . < 5400 then "\(. / 60 | ceil) min" else "\(. / 360 | round / 10) h" end;
def size: if . < 1e9 then "\(. / 1e6 | ceil) MB" else "\(. / 1e8 | ceil / 10) GB" end;

.[0].positions as $batch
| (.[1:] | map(.seconds) | sort | .[length / 2 | floor]) as $step
| ([$budget / $step | floor, 1] | max) as $steps
# Labels may take half as long as training. Past that, positions are repeated.
| ([([$steps * $batch, ($budget / 2 / $labelling * $probe | floor)] | min), $probe] | max) as $positions
| {
    plan_version: 1, batch_size: $batch, steps: $steps, positions: $positions,
    labelling_seconds: ($positions * $labelling / $probe), training_seconds: ($steps * $step),
    # Picking, the test and the games take about as long as reranking this many positions.
    measuring_seconds: (8000 * $reranking / 8),
    memory_bytes: (map(.memory_bytes) | max),
    # Tokens are on disk twice while training, and an adapter is a quarter of what the probe saved.
    disk_bytes: (2 * $positions * $bytes / $probe + $saved / 4 * (3 * 5 + 1))
  }
| .summary = "Expect about \(.labelling_seconds + .training_seconds + .measuring_seconds | duration): "
    + "\(.labelling_seconds | duration) to label \(.positions) positions, \(.training_seconds | duration) for "
    + "\(.steps) steps of \(.batch_size), and \(.measuring_seconds | duration) to measure; "
    + "\(.memory_bytes | size) of memory and \(.disk_bytes | size) of disk."
