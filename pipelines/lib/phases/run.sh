# shellcheck shell=bash disable=SC2034,SC2154
# Sourced by every phase: its settings, and how a stage is kept. docs/studies.md describes both.
# usage: [MODEL=NAME] [PGN=FILE] [RUN=DIR] [SIZE=S] [BASELINES=NAMES] [DENSE_STEPS=N] [GAMES=N] [LOOK_AGAIN=yes] phaseN.sh
#
# A stage's folder is named by a hash of all that it was given. So a rerun finds its journal, two phases that ask for
# the same work share it, and a changed input leads to a new folder and destroys nothing.
source "$(dirname "${BASH_SOURCE[0]}")/../common.sh"
shopt -s nullglob
root=${bin%/bin}
source "$root/pipelines/lib/phases/stages.sh"

phase=$(basename "$0" .sh)
size=${SIZE:-full}
pgn=${PGN:-$root/data/demo.pgn}
model=${MODEL:-Qwen/Qwen3-0.6B-Base}
run=$(realpath -m -- "${RUN:-runs/$(basename -- "$size")}")
here=$run/$phase
looks=$run/looks.txt
declare -A model_ids

case $size in
    full) overrides= ;;
    smoke | small) overrides=$root/configs/$size ;;
    *) overrides=$(realpath -ms -- "$size") ;;
esac
[[ -z $overrides || -d $overrides ]] || die "SIZE is full, small, smoke or a folder of profiles, not '$size'"
[[ -f $pgn ]] || die "PGN: $pgn is not a file"
[[ ${DEVICE:-} == ?(cpu|cuda) ]] || die "DEVICE is cpu or cuda, not '$DEVICE'"
[[ ${LOOK_AGAIN:-} == ?(yes) ]] || die "LOOK_AGAIN can only be yes, not '$LOOK_AGAIN'"
for name in DENSE_STEPS GAMES; do
    [[ ${!name:-} =~ ^([1-9][0-9]*)?$ ]] || die "$name is a whole number above 0, not '${!name}'"
done

digest() { sha256sum | cut -c -12; }

# profile NAME...: later stages run under configs/phases.ini and these, each followed by SIZE's file of that name.
profile() {
    local name file
    layers=()
    for name in phases "$@"; do
        for file in "$root/configs/$name.ini" ${overrides:+"$overrides/$name.ini"}; do
            [[ -f $file ]] || continue
            said=$("$bin/report" --config "$file" 2>&1 </dev/null) || die "$said"
            layers+=("$file")
        done
    done
}

identify_model() {
    local found
    [[ -z ${model_ids[$1]:-} ]] || return 0
    found=$("$bin/model-get" --model "$1" | jq -r 'if .commit then "commit \(.commit)" else "folder \(.folder)" end')
    [[ $found == commit* ]] || found=$(cat -- "${found#folder }"/*.{json,safetensors} | digest)
    model_ids[$1]=$found
}

identify_engine() {
    [[ -z ${engine_id:-} ]] || return 0
    settings sf-label >"$run/.engine.ini"
    said=$("$bin/sf-label" --config "$run/.engine.ini" --manifest "$run/.engine.json" 2>&1 </dev/null) || die "$said"
    engine_id=$(jq -c '.engine | [.name, .network]' "$run/.engine.json")
}

# inputs STAGE ARGUMENT...: all that shapes its result, with files given by their content.
inputs() {
    local word previous=
    for word; do
        if [[ $previous == --model ]]; then
            echo "$word ${model_ids[$word]}"
        elif [[ $word == "$here"/* && -d $word ]]; then
            cat "$word"/{adapter_*,chesspipe.json*,records.jsonl*} </dev/null | digest
        elif [[ $word == "$here"/* ]]; then
            digest <"$word"
        elif [[ $word == --prompt=* ]]; then
            digest <"${word#*=}"
        elif [[ $word == "$pgn" ]]; then
            stat -Lc '%s %y' -- "$word" # it may be too big to hash
        else
            echo "$word"
        fi
        previous=$word
    done
    [[ ${programs[$1]} != *@(sf-label|score-sf|elo-play)* ]] || echo "$engine_id"
    echo "$chosen"
    named_files <<<"$chosen" | while IFS= read -r word; do content "$word" | digest; done
}

# step NAME STAGE ARGUMENT...: runs a function of stages.sh in a folder $out, unless it has finished there before.
# Only then do $here/NAME.jsonl, for its output, and $here/NAME, for that folder, appear.
step() {
    local name=$1 word previous='' chosen key out config
    shift
    for word; do
        [[ $previous != --model ]] || identify_model "$word"
        previous=$word
    done
    identify_engine
    chosen=$(settings "${programs[$1]}")
    key=$1-$(inputs "$@" | digest)
    out=$run/stages/$key config=$run/stages/$key/profile.ini
    if [[ -f $out/records.jsonl ]]; then
        echo "== $phase $name: done before" >&2
    else
        echo "== $phase $name: in $out" >&2
        mkdir -p "$out"
        echo "$chosen" >"$config"
        whole "$out/records.jsonl" "$@"
    fi
    ln -sfn "../stages/$key" "$here/$name"
    ln -sfn "$name/records.jsonl" "$here/$name.jsonl"
}

# versus NAME A B: compares two steps' records, for the checks.
versus() {
    mkdir -p "$here/versus"
    whole "$here/versus/$1.json" "$bin/compare" --format json "$here/$2.jsonl" "$here/$3.jsonl"
}

# judge FILTER: a filter of checks.jq, applied to all that the phase has made. A failed check ends the phase.
judge() {
    local records
    mkdir -p "$here/.reports"
    for records in "$here"/*.jsonl; do
        said=$("$bin/report" "$records" 2>&1 >"$here/.reports/${records##*/}") || die "$said"
    done
    jq -n -L "$root/pipelines/lib/phases" --arg here "$here" --arg phase "$phase" --arg size "$size" \
        --arg model "$model" --arg pgn "$pgn" --argjson looks "$(wc -l <"$looks")" "include \"checks\"; summary($1)" \
        "$here"/*.jsonl "$here"/*/{,pick/,checkpoints/*/}*.json "$here"/.reports/* >"$here/.verdict"
    rm -r "$here/.reports"
    jq -e .accepted "$here/.verdict" >/dev/null && return
    mv "$here/.verdict" "$here/rejected.json"
    show_checks "$here/rejected.json"
    die "not accepted; the figures are in $here/rejected.json"
}

show_checks() { jq -r '.checks | to_entries[] | "\(if .value then "ok    " else "FAILED" end) \(.key)"' "$1"; }

# accept NAME...: reports on these steps, then checks the phase and leaves its summary.
accept() {
    local name records=() manifests=()
    for name; do
        records+=("$here/$name.jsonl")
        manifests+=("$here/$name"/*.json)
    done
    whole "$here/report.html" "$bin/report" --format html "${manifests[@]/#/--manifest=}" "${records[@]}"
    "$bin/report" --format text "${records[@]}"
    judge "$phase"
    mv "$here/.verdict" "$here/summary.json"
    show_checks "$here/summary.json"
    echo "$phase is accepted: see $here/summary.json and report.html"
}

[[ -f $run/.lock ]] || refuse_foreign 'phase[1-9]' looks.txt
mkdir -p "$run/stages"
exec {lock}>"$run/.lock"
flock -n "$lock" || { echo "== $phase: waiting for another phase in $run" >&2 && flock "$lock"; }
mkdir -p "$here"
: >>"$looks"
rm -rf "$here"/{summary.json,rejected.json,report.html,versus,.reports}
find "$here" -maxdepth 1 -type l -delete

if [[ $size == smoke && -z ${MODEL:-} ]]; then
    model=$run/tiny-model
    if [[ ! -d $model ]]; then
        [[ -d $root/tests ]] || die "the tiny model of SIZE=smoke comes only with the source; give MODEL=NAME"
        python3 -B "$root/tests/support/tiny_model.py" smoke "$model.part"
        mv "$model.part" "$model"
    fi
fi
if [[ -n ${BASELINES:-}${MODEL:-} || $size == smoke ]]; then
    read -ra baselines <<<"${BASELINES:-}"
else
    baselines=(Qwen/Qwen3-0.6B HuggingFaceTB/SmolLM2-360M)
fi
models=("$model" "${baselines[@]}")
profile
identify_model "$model"
step positions sample "$pgn"
