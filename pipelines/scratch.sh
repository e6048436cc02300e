#!/usr/bin/env bash
# usage: TEST=FILES [PUZZLES=FILES] [CONFIG=FILE] [RUN=DIR] [JOURNAL=FILE] scratch.sh
# Train a model from scratch on the profile's data, and test it on puzzles. A rerun resumes.
# The positions of TEST are kept out of training. Runs with the same JOURNAL share their self-play games.
source "$(dirname "$0")/lib/common.sh"
config=${CONFIG:-${bin%/bin}/configs/board.ini}
run=${RUN:-runs/$(basename "$config" .ini)}

uses() { grep -qi "^[^;#=]*\[$1\]" <(tr '\r' '\n' <"$config"); }

[[ -f $config ]] || die "CONFIG: $config is not a file"
uses puzzle-read || uses self-play || die "$config names no data: it needs [puzzle-read], [self-play] or both"
[[ -n ${TEST:-} ]] || die "give TEST=FILES: the puzzles to test on, which are kept out of the training data"
test_files=() puzzle_files=()
find_files test_files TEST
if uses puzzle-read; then
    [[ -n ${PUZZLES:-} ]] || die "$config trains on puzzles: give PUZZLES=FILES, from https://database.lichess.org/#puzzles"
    find_files puzzle_files PUZZLES
fi

# The profile's [puzzle-read] section applies only to the training data, so the test is read with no profile.
held_out() { config=/dev/null read_puzzles "${test_files[@]}"; }

puzzles() { read_puzzles "${puzzle_files[@]}" | not_held_out; }

positions() {
    {
        ! uses puzzle-read || puzzles
        ! uses self-play || with self-play --journal "${JOURNAL:-$run/self-play.journal}"
    } | with leak-filter --against "$run/held_out.jsonl" --ignore-splits | with split --manifest "$run/positions.json"
}

new() { rm -rf "$run/new" && with model-init --out "$run/new"; }
steps() { with model-train --model "$run/new" --out "$run" --manifest "$run/steps.json" "$run/positions.jsonl"; }
solved() { with puzzle-solve --model "$run/final" --manifest "$run/solved.json" "$run/held_out.jsonl"; }

outputs=({held_out,positions,new,steps,solved}.jsonl new report.html)
extra_inputs="${#test_files[@]} to test on" begin_run "${test_files[@]}" "${puzzle_files[@]}"
[[ -d $run/final ]] || rm -f "$run/steps.jsonl"
stage held_out
stage positions
stage new
stage steps
stage solved

manifests=("$run"/{positions,steps,solved}.json)
write_atomically "$run/report.html" with report --format html "${manifests[@]/#/--manifest=}" "$run"/{solved,steps}.jsonl
with report --format text "$run"/{steps,solved}.jsonl
