#!/usr/bin/env bash
# usage: PGN=FILES [CONFIG=FILE] [RUN=DIR] move-times.sh
# Relate human move times to the value of computation and to the optimal stopping point. A rerun resumes.
source "$(dirname "$0")/lib/common.sh"
config=${CONFIG:-${bin%/bin}/configs/move-times.ini} run=${RUN:-runs/move-times}

[[ -n ${PGN:-} ]] || die "give PGN=FILES, games with [%clk] comments, such as those of https://database.lichess.org"
declare -a files
find_files files PGN

moves() { with move-times --count 0 --manifest "$run/moves.json" -- "${files[@]}"; }
drawn() { with move-times -- "${files[@]}" | jq -c 'select(.seconds > 0)'; }

# The journals' names hold $inputs_hash, so another profile or PGN starts new journals.
measured() {
    with sf-voc --journal "$run/measured-${inputs_hash::12}.journal" --manifest "$run/measured.json" "$run/drawn.jsonl" |
        jq -c 'select(.voc)'
}

stops() {
    with tree-grow --journal "$run/trees-${inputs_hash::12}.journal" --manifest "$run/trees.json" "$run/measured.jsonl" |
        with stop-oracle --manifest "$run/stops.json" |
        jq -c 'del(.tree, .snapshots, .halt_rewards, .step_costs, .advantages)'
}

outputs=({moves,drawn,measured,stops}.jsonl {measured,trees}-\*.journal report.{html,jsonl,txt})
begin_run "${files[@]}"
stage moves
[[ -s $run/moves.jsonl ]] || die "PGN: no move in $PGN has a time"
stage drawn
stage measured
rm -f "$run"/measured-*.journal
stage stops
rm -f "$run"/trees-*.journal

# A move can be in all three files; report counts it once.
records=("$run"/{moves,measured,stops}.jsonl)
write_atomically "$run/report.html" with report --format html --manifest="$run"/{moves,measured,trees,stops}.json "${records[@]}"
write_atomically "$run/report.jsonl" with report --format json "${records[@]}"
write_atomically "$run/report.txt" with report --format text "${records[@]}"
cat "$run/report.txt"
echo "The plots: $(realpath "$run/report.html")"
