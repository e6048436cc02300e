#!/usr/bin/env bash
# usage: PGN=FILES [CONFIG=FILE] [STUDIES=FILES] [PILOT_GAMES=N] [RUN=DIR] metacontrol.sh
# Grow trees, learn when to stop them, rank the rules, and let the first study's play games. A rerun resumes.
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

# heed PROGRAM...: the stages that follow depend on these sections of the profile too, and on the files that they name.
heed() {
    history=$({ echo "$history" && awk -v names="$*" 'BEGIN { gsub(" ", "|", names) }
        /^[^;#=]*\[/ { heeded = tolower($0) ~ "\\[(" names ")\\]" } heeded' <"$config" &&
        settings "$@" | named_files | while IFS= read -r file; do content "$file"; done; } | sha256sum)
}

roots() {
    with pgn-sample -- "${files[@]}" |
        jq -c 'select(.ply <= 120 and (.fen | split(" ")[0] | gsub("[^a-zA-Z]"; "") | length) >= 8)' | with split
}
trees() { with tree-grow --journal "$run/trees-${history::12}.journal" --manifest "$run/trees.json" "$run/roots.jsonl"; }
pretraining() { with tree-train --out "$encoder" --manifest "$run/pretraining.json" "$run/trees.jsonl"; }

# An episode holds its tree, so episodes are made when they are needed, and not stored.
episodes() { config=$study with stop-oracle "$run/trees.jsonl"; }

# learn FOLDER METHOD FEATURES [unfrozen]: it trains under a name that has the history in it, so that a killed run
# resumes only if nothing has changed.
learn() {
    local new=$1-${history::12} options=(--method "$2" --features "$3" ${4:+"--$4"})
    [[ $3 != encoding ]] || options+=(--encoder "$encoder/best")
    rm -rf "$1" "$new"
    episodes | with stop-train "${options[@]}" --out "$new"
    mv "$new" "$1"
}

judge() { episodes | with stop-eval "$@" | jq -c 'del(.tree, .snapshots)'; }

# contest NAME CONTROLLER...: each is METHOD-FEATURES[-unfrozen].
contest() {
    local rules=() controller words
    for controller in "${@:2}"; do
        IFS=- read -ra words <<<"$controller"
        stage "$1-$controller" learn "$run/$1-$controller" "${words[@]}"
        rules+=(--rule "$run/$1-$controller")
    done
    stage "$1-stops" judge "${rules[@]}"
    results+=("$run/$1-stops.jsonl")
}

# play CONTROLLER RULE OPTION...: both search as the trees were grown.
play() {
    local search engine
    search=$(jq -r '.options | "search:\(.evaluator)," + ({expansions, "depth-limit", "c-puct", unvisited, children, nodes,
        lc0, weights} | to_entries | map(select(.value) | "\(.key)=\(.value)") | join(","))' "$run/trees.json")
    engine=$(jq -r '.options.stockfish // "stockfish"' "$run/trees.json")
    with elo-play --stockfish "$engine" --player "$search,stop=$run/$1,name=$1" --opponent "$search,stop=$2,name=$2" "${@:3}"
}

# match CONTROLLER: a pilot measures its expansions a move, and then it meets the fixed rule that takes as many.
match() {
    local mean
    stage "$1-pilot" play "$1" "$run/$1" --games "$pilot_games" --seed 1
    mean=$(with report --format json "$run/$1-pilot.jsonl" | jq '.by_opponent[0].expansions_per_move * 100 | round / 100')
    stage "$1-games" play "$1" "fixed:$mean" --journal "$run/games-${history::12}.journal"
    results+=("$run/$1-games.jsonl")
}

outputs=({roots,trees,pretraining}.jsonl \*-{advantage,ppo}-\* \*-stops.jsonl {trees,games}-\*.journal report.{html,jsonl})
config=/dev/null begin "${files[@]}"
heed pgn-sample split
stage roots
heed tree-grow
stage trees
rm -f "$run"/trees-*.journal
heed tree-train
encoder=$run/encoder-${history::12}
stage pretraining
heed stop-train stop-eval
results=() pretrained=$history
for study in "${studies[@]}"; do
    name=$(basename "$study" .ini | tr -c '[:alnum:]\n' _)
    history=$(cat - "$study" <<<"$pretrained" | sha256sum)
    if [[ $study == "${studies[0]}" ]]; then
        contest "$name" {advantage,ppo}-{encoding,gap,statistics} ppo-encoding-unfrozen
        heed elo-play
        history=$(sha256sum <<<"$history $pilot_games")
        match "$name-advantage-encoding"
        match "$name-advantage-gap"
        rm -f "$run"/games-*.journal
    else
        contest "$name" {advantage,ppo}-{encoding,gap,statistics}
    fi
done

whole "$run/report.html" with report --format html --manifest="$run"/{trees,pretraining}.json "${results[@]}" "$run/pretraining.jsonl"
whole "$run/report.jsonl" with report --format json "${results[@]}"
with report --format text "${results[@]}"
echo "The plots: $(realpath "$run/report.html")"
