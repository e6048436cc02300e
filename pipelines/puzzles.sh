#!/usr/bin/env bash
# usage: MODEL=NAME|ADAPTER=DIR|PLAYER=SPEC PUZZLES=FILES [CONFIG=FILE] [RUN=DIR] puzzles.sh
# Solve the puzzles in all four modes, and print one table beside the published rows. A rerun resumes.
source "$(dirname "$0")/lib/common.sh"
root=${bin%/bin}
config=${CONFIG:-$root/configs/puzzles.ini} run=${RUN:-runs/puzzles}
published=$root/data/published-puzzles.json
modes=(normal cheating pass modulo)

player=(${PLAYER:+--player "$PLAYER"} ${MODEL:+--model "$MODEL"} ${ADAPTER:+--adapter "$ADAPTER"})
((${#player[@]})) || die "no player was given; give MODEL=NAME, ADAPTER=DIR or PLAYER=SPEC"
[[ -n ${PUZZLES:-} ]] || die "give PUZZLES=FILES; none come with chesspipe.
The published set: $(jq -r .puzzles "$published")
Millions more: lichess_db_puzzle.csv.zst, from https://database.lichess.org/#puzzles"

declare -a files
find_files files PUZZLES

puzzles() { read_puzzles "${files[@]}"; }

# solve MODE: the journal's name holds $key, a hash of the player and inputs, so several players can use one folder.
# One API budget covers all four modes, so each mode gets the budget less the charges in the other modes' journals.
solve() {
    local left
    left=$(find "$run/journals" -name "*-$key.jsonl" ! -name "$1-*" -exec sed -n '/^{"charge_version".*}$/p' {} + |
        jq -s --argjson budget "$(jq .options.budget "$run/player.json")" '[$budget - (map(.dollars) | add // 0), 0] | max')
    with puzzle-solve --mode "$1" "${player[@]}" --journal "$run/journals/$1-$key.jsonl" --budget "$left" \
        --manifest "$run/$1.json" "$run/puzzles.jsonl"
}
normal() { solve normal; }
cheating() { solve cheating; }
pass() { solve pass; }
modulo() { solve modulo; }

outputs=(puzzles.jsonl "${modes[@]/%/.jsonl}" report.{html,jsonl} table.txt)
begin_run "${files[@]}"
inputs_hash+=$(realpath -- "${files[@]}" | sha256sum)
stage puzzles
[[ -s $run/puzzles.jsonl ]] || die "PUZZLES: there are no puzzles in $PUZZLES"
jq -en '[inputs | .perturbations // []] | unique | length == 1' "$run/puzzles.jsonl" >/dev/null ||
    die "PUZZLES: they are not all perturbed alike, and the table has one row; run each kind on its own"

message=$(with puzzle-solve "${player[@]}" --manifest "$run/player.json" 2>&1 </dev/null) || die "$message"
# The budget is not hashed, so a run that ran out of money resumes from its journals when the budget is raised.
key=$({ jq -c .player "$run/player.json" && sed '/^\s*budget\s*[=:]/Id' <"$config" && cat "$run/puzzles.jsonl"; } | sha256sum | cut -c -12)
inputs_hash=$key
mkdir -p "$run/journals"
rm -f "$run"/{report.html,report.jsonl,table.txt}
records=() manifests=()
for mode in "${modes[@]}"; do
    stage "$mode"
    records+=("$run/$mode.jsonl") manifests+=(--manifest "$run/$mode.json")
done

write_atomically "$run/report.html" with report --format html "${manifests[@]}" "${records[@]}"
write_atomically "$run/report.jsonl" with report --format json "${records[@]}"
write_atomically "$run/table.txt" jq -rs --slurpfile published "$published" -f "$root/pipelines/lib/puzzles.jq" "$run/report.jsonl"
cat "$run/table.txt"
echo "Intervals, themes and ratings: $(realpath "$run/report.html")"
