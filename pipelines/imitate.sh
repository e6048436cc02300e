#!/usr/bin/env bash
# usage: PGN=FILES PLAYER=NAME [MODEL=NAME] [CONFIG=FILE] [RUN=DIR] imitate.sh
# Tune a board model on one person's games, and compare how often it plays their move in later games. A rerun resumes.
source "$(dirname "$0")/lib/common.sh"
config=${CONFIG:-${bin%/bin}/configs/imitate.ini} run=${RUN:-runs/imitate} model=${MODEL:-builtin}

[[ -n ${PGN:-} && -n ${PLAYER:-} ]] || die "give PGN=FILES of games, and PLAYER=NAME as their White and Black tags have it"
declare -a game_files
find_files game_files PGN

moves() { with pgn-sample --all --player "$PLAYER" -- "${game_files[@]}" | unfinished | awk -F, '!seen[$1]++'; }

# Prints the ids of the latest tenth of the games. Games of one date, or of none, count in the order of the files.
later() {
    jq -c '[.date // "", .game_id]' "$run/moves.jsonl" | uniq |
        jq -sc 'if length < 10 then "imitate.sh: \(length) games are too few; it takes 10\n" | halt_error(1) else
            sort_by(.[0])[-(length / 10 | floor):][] | {game_id: .[1]} end'
}

# of_later_games [-v]: prints the moves of the later games or, with -v, of the earlier ones.
of_later_games() { grep "$@" -Ff <(tr -d '{}' <"$run/later.jsonl") "$run/moves.jsonl"; }
training() { of_later_games -v; }

# A position that the person had met before, such as an opening, would test only the model's memory.
unseen() { of_later_games | "$bin/leak-filter" --against "$run/training.jsonl" --ignore-splits; }

steps() {
    with model-train --model "$model" --target played --out "$run" --manifest "$run/steps.json" "$run/training.jsonl"
}

guess() { with gen-move --player "model,name=$1" --model "$2" --selection legal-rerank "$run/unseen.jsonl"; }

outputs=({moves,later,training,unseen,steps,before,after}.jsonl report.html)
extra_inputs="$PLAYER $("$bin/model-get" --model "$model" | jq -r .folder | { read -r folder && file_contents "$folder"; } | sha256sum)" \
    begin_run "${game_files[@]}"
[[ -d $run/final ]] || rm -f "$run/steps.jsonl"
for name in moves later training unseen steps; do
    stage "$name"
done
stage before guess before "$model"
stage after guess after "$run/final"

write_atomically "$run/report.html" with report --format html --manifest "$run/steps.json" "$run"/{before,after,steps}.jsonl
with compare --format text "$run"/{before,after}.jsonl
echo "To play it: $bin/uci-bot --model $(realpath "$run/final") --temperature 0.5"
