#!/usr/bin/env bash
# usage: PGN=FILES [CONFIG=FILE] [RUN=DIR] move-times.sh
# How people spend their clock, against the value of computation and the oracle's stop. A rerun resumes.
source "$(dirname "$0")/lib/common.sh"
config=${CONFIG:-${bin%/bin}/configs/move-times.ini} run=${RUN:-runs/move-times}

[[ -n ${PGN:-} ]] || die "give PGN=FILES, games with [%clk] comments, such as those of https://database.lichess.org"
declare -a files
find_files files PGN

moves() { with move-times --count 0 --manifest "$run/moves.json" -- "${files[@]}"; }
drawn() { with move-times -- "${files[@]}" | jq -c 'select(.seconds > 0)'; }

# A journal is named by all that it depends on, so another profile or PGN starts its own.
measured() {
    with sf-voc --journal "$run/measured-${history::12}.journal" --manifest "$run/measured.json" "$run/drawn.jsonl" |
        jq -c 'select(.voc)'
}

stops() {
    with tree-grow --journal "$run/trees-${history::12}.journal" --manifest "$run/trees.json" "$run/measured.jsonl" |
        with stop-oracle --manifest "$run/stops.json" |
        jq -c 'del(.tree, .snapshots, .halt_rewards, .step_costs, .advantages)'
}

outputs=({moves,drawn,measured,stops}.jsonl {measured,trees}-\*.journal report.{html,jsonl,txt})
begin "${files[@]}"
stage moves
[[ -s $run/moves.jsonl ]] || die "PGN: no move in $PGN has a time"
stage drawn
stage measured
rm -f "$run"/measured-*.journal
stage stops
rm -f "$run"/trees-*.journal

# The three files share moves, which report counts once each.
records=("$run"/{moves,measured,stops}.jsonl)
whole "$run/report.html" with report --format html --manifest="$run"/{moves,measured,trees,stops}.json "${records[@]}"
whole "$run/report.jsonl" with report --format json "${records[@]}"
whole "$run/report.txt" with report --format text "${records[@]}"
cat "$run/report.txt"
echo "The plots: $(realpath "$run/report.html")"
