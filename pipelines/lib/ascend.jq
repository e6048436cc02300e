# Plans how many steps and positions ascend.sh can train on in $budget seconds, by scaling up a short probe run.
# The input is the probe's step records, as one array. The other measurements of the probe are:
#   $probe      positions labelled        $labelling  seconds to label them
#   $bytes      size of their tokens      $reranking  seconds to rerank eight positions
#   $saved      size of the run folder
def duration: if . < 5400 then "\(. / 60 | ceil) min" else "\(. / 360 | round / 10) h" end;
def size: if . < 1e9 then "\(. / 1e6 | ceil) MB" else "\(. / 1e8 | ceil / 10) GB" end;

.[0].positions as $batch
# The median time of a step. The first step is left out, since it includes warming up.
| (.[1:] | map(.seconds) | sort | .[length / 2 | floor]) as $step
| ([$budget / $step | floor, 1] | max) as $steps
# Labelling may take half as long as training. If that gives too few positions, training repeats them.
| ([([$steps * $batch, ($budget / 2 / $labelling * $probe | floor)] | min), $probe] | max) as $positions
| {
    plan_version: 1, batch_size: $batch, steps: $steps, positions: $positions,
    labelling_seconds: ($positions * $labelling / $probe), training_seconds: ($steps * $step),
    # Picking, testing and the games take about as long as reranking 8,000 positions.
    measuring_seconds: (8000 * $reranking / 8),
    memory_bytes: (map(.memory_bytes) | max),
    # Tokens are on disk twice while training, and an adapter is a quarter of what the probe saved.
    disk_bytes: (2 * $positions * $bytes / $probe + $saved / 4 * (3 * 5 + 1))
  }
| .summary = "Expect about \(.labelling_seconds + .training_seconds + .measuring_seconds | duration): "
    + "\(.labelling_seconds | duration) to label \(.positions) positions, \(.training_seconds | duration) for "
    + "\(.steps) steps of \(.batch_size), and \(.measuring_seconds | duration) to measure; "
    + "\(.memory_bytes | size) of memory and \(.disk_bytes | size) of disk."
