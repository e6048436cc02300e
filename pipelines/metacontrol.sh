#!/usr/bin/env bash
# usage: PGN=FILES [CONFIG=FILE] [STUDIES=FILES] [PILOT_GAMES=N] [RUN=DIR] metacontrol.sh
# Learn when to stop a tree search, and compare the stopping rules. A rerun resumes.
# Each file of STUDIES sets a cost of searching. The controllers of the first study also play games.
source "$(dirname "$0")/lib/common.sh"
configs=${bin%/bin}/configs
config=${CONFIG:-$configs/metacontrol.ini} run=${RUN:-runs/metacontrol} pilot_games=${PILOT_GAMES:-60}

[[ -n ${PGN:-} ]] || die "give PGN=FILES, such as those of https://database.lichess.org"
[[ $run != *,* ]] || die "RUN: a player's spec cannot hold a path with a comma"
[[ -f $config ]] || die "CONFIG: $config is not a file"
declare -a files
find_files files PGN
studies=("$configs"/metacontrol/{linear,filtered,budget}.ini)
[[ -z ${STUDIES:-} ]] || find_files studies STUDIES

# depend_on PROGRAM...: adds these sections of the profile, and the files that they name, to $inputs_hash. A change
# to a section then reruns only the stages after this call. The raw text is hashed, comments included.
depend_on() {
    inputs_hash=$({ echo "$inputs_hash" && awk -v names="$*" 'BEGIN { gsub(" ", "|", names) }
        /^[^;#=]*\[/ { wanted = tolower($0) ~ "\\[(" names ")\\]" } wanted' <"$config" &&
        settings "$@" | named_files | while IFS= read -r file; do file_contents "$file"; done; } | sha256sum)
}

roots() {
    with pgn-sample -- "${files[@]}" |
        jq -c 'select(.ply <= 120 and (.fen | split(" ")[0] | gsub("[^a-zA-Z]"; "") | length) >= 8)' | with split
}
trees() { with tree-grow --journal "$run/trees-${inputs_hash::12}.journal" --manifest "$run/trees.json" "$run/roots.jsonl"; }
pretraining() { with tree-train --out "$encoder" --manifest "$run/pretraining.json" "$run/trees.jsonl"; }

# An episode holds a copy of its tree, so episodes are recomputed when needed and never stored.
episodes() { config=$study with stop-oracle "$run/trees.jsonl"; }

# train_controller FOLDER METHOD FEATURES [unfrozen]: trains in a temporary folder whose name holds $inputs_hash, so
# a killed run resumes only if its inputs are the same.
train_controller() {
    local new=$1-${inputs_hash::12} options=(--method "$2" --features "$3" ${4:+"--$4"})
    [[ $3 != encoding ]] || options+=(--encoder "$encoder/best")
    rm -rf "$1" "$new"
    episodes | with stop-train "${options[@]}" --out "$new"
    mv "$new" "$1"
}

evaluate() { episodes | with stop-eval "$@" | jq -c 'del(.tree, .snapshots)'; }

# compare_controllers NAME CONTROLLER...: trains each controller, given as METHOD-FEATURES[-unfrozen], and then
# evaluates them all on the same episodes.
compare_controllers() {
    local rules=() controller words
    for controller in "${@:2}"; do
        IFS=- read -ra words <<<"$controller"
        stage "$1-$controller" train_controller "$run/$1-$controller" "${words[@]}"
        rules+=(--rule "$run/$1-$controller")
    done
    stage "$1-stops" evaluate "${rules[@]}"
    results+=("$run/$1-stops.jsonl")
}

# play CONTROLLER RULE OPTION...: plays a controller against a stopping rule. Both use the search settings of the trees.
play() {
    local search engine
    search=$(jq -r '.options | "search:\(.evaluator)," + ({expansions, "depth-limit", "c-puct", unvisited, children, nodes,
        lc0, weights} | to_entries | map(select(.value) | "\(.key)=\(.value)") | join(","))' "$run/trees.json")
    engine=$(jq -r '.options.stockfish // "stockfish"' "$run/trees.json")
    with elo-play --stockfish "$engine" --player "$search,stop=$run/$1,name=$1" --opponent "$search,stop=$2,name=$2" "${@:3}"
}

# match CONTROLLER: measures the controller's mean expansions a move in pilot games, and then plays it against the
# fixed rule with the same mean.
match() {
    local mean
    stage "$1-pilot" play "$1" "$run/$1" --games "$pilot_games" --seed 1
    mean=$(with report --format json "$run/$1-pilot.jsonl" | jq '.by_opponent[0].expansions_per_move * 100 | round / 100')
    stage "$1-games" play "$1" "fixed:$mean" --journal "$run/games-${inputs_hash::12}.journal"
    results+=("$run/$1-games.jsonl")
}

outputs=({roots,trees,pretraining}.jsonl \*-{advantage,ppo}-\* \*-stops.jsonl {trees,games}-\*.journal report.{html,jsonl})
config=/dev/null begin_run "${files[@]}"
depend_on pgn-sample split
stage roots
depend_on tree-grow
stage trees
rm -f "$run"/trees-*.journal
depend_on tree-train
encoder=$run/encoder-${inputs_hash::12}
stage pretraining
depend_on stop-train stop-eval
results=() pretrained=$inputs_hash
for study in "${studies[@]}"; do
    name=$(basename "$study" .ini | tr -c '[:alnum:]\n' _)
    inputs_hash=$(cat - "$study" <<<"$pretrained" | sha256sum)
    if [[ $study == "${studies[0]}" ]]; then
        compare_controllers "$name" {advantage,ppo}-{encoding,gap,statistics} ppo-encoding-unfrozen
        depend_on elo-play
        inputs_hash=$(sha256sum <<<"$inputs_hash $pilot_games")
        match "$name-advantage-encoding"
        match "$name-advantage-gap"
        rm -f "$run"/games-*.journal
    else
        compare_controllers "$name" {advantage,ppo}-{encoding,gap,statistics}
    fi
done

write_atomically "$run/report.html" with report --format html --manifest="$run"/{trees,pretraining}.json "${results[@]}" "$run/pretraining.jsonl"
write_atomically "$run/report.jsonl" with report --format json "${results[@]}"
with report --format text "${results[@]}"
echo "The plots: $(realpath "$run/report.html")"
