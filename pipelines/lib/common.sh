# shellcheck shell=bash disable=SC2034,SC2154
# Sourced by every pipeline, which sets $config and $run.
set -euo pipefail
shopt -s inherit_errexit

# Numbers and letter case are the same everywhere. The order of file names stays the user's, since a run is known by it.
[[ -z ${LC_ALL:-} ]] || export LC_COLLATE=$LC_ALL
unset LC_ALL
export LC_NUMERIC=C LC_CTYPE=C

bin=$(cd "$(dirname "${BASH_SOURCE[0]}")/../../bin" && pwd)

# The stage under way ends with this script, however that ends.
exec {lifeline}</dev/null
eval "exec $lifeline> >(exec setpriv --pdeathsig TERM bash \"\$bin/../pipelines/lib/watchdog.sh\" $lifeline >/dev/null 2>&1)"
watchdog=$!
trap 'exec {lifeline}>&-; kill "$watchdog" 2>/dev/null || true; wait "$watchdog" || true' EXIT

# with PROGRAM ARGUMENT...: runs it under the profile, and on $DEVICE if it runs a model.
with() {
    local device=()
    [[ -z ${DEVICE:-} || $1 != @(lora-train|model-train|gen-move|elo-play|puzzle-solve|arena-play) ]] || device=(--device "$DEVICE")
    "$bin/$1" --config "$config" "${device[@]}" "${@:2}"
}

# whole FILE COMMAND...: its output becomes the file, whole or not at all.
whole() {
    "${@:2}" >"$1.part"
    sync "$1.part"
    mv "$1.part" "$1"
}

die() {
    echo "${0##*/}: $*" >&2
    exit 1
}

# find_files ARRAY VARIABLE: the one file that the variable names, else those of its names and patterns.
find_files() {
    local -n found=$1
    found=("${!2}")
    # shellcheck disable=SC2206 # a list of names and patterns
    [[ -e ${!2} ]] || found=(${!2})
    for file in "${found[@]}"; do
        [[ -f $file ]] || die "$2: $file is not a file"
    done
}

# read_puzzles FILE...: what puzzle-read takes, or its records, which perturb checks and leaves as they are.
read_puzzles() {
    local records=() sources=() file
    for file; do
        if [[ ${file,,} == *.jsonl?(.zst) ]]; then records+=("$file"); else sources+=("$file"); fi
    done
    ((!${#sources[@]})) || with puzzle-read -- "${sources[@]}"
    ((!${#records[@]})) || "$bin/perturb" --flip --originals -- "${records[@]}"
}

# What a draw has held out must not be trained on, or get another split.
not_held_out() { sed -E '/"split"\s*:\s*"(validation|test)"/Id'; }

# refuse_foreign NAME...: for a folder that no pipeline has used yet. These are the names and patterns that this one
# would replace in it.
refuse_foreign() {
    local name found
    for name; do
        # shellcheck disable=SC2086 # a pattern
        for found in "$run"/$name; do
            [[ ! -e $found && ! -L $found ]] || die "$found is not from a pipeline, and would be replaced; use another folder"
        done
    done
}

# claim: keeps other runs out of $run, until this script and all that it started have ended.
claim() {
    [[ $run != -* ]] || run=./$run
    mkdir -p "$run"
    exec {claimed}<"$run"
    flock -w 1 -E 75 "$claimed" || (($? != 75)) || die "$run: another run is writing it; \`fuser -v\` on the folder names its processes"
}

# settings PROGRAM...: their part of the profile, or of the profiles in the array $layers, as `key = value` lines.
settings() { "$bin/private/merge-profiles" "$*" "${layers[@]:-${config:-/dev/null}}"; }

# named_files <SETTINGS: the files and folders that these settings, or the players' specs in them, name as inputs.
# The model that the run itself makes is left out.
named_files() {
    local item items='prompt|openings|against|weights|adapter|encoder|rule|stop|option.WeightsFile'
    sed -E '/^(player|opponent|anchor) = /s/[:,]/\n/g' | sed -nE "s/^ *($items) *= *(.*[^ ]) *$/\2/Ip" |
        while IFS= read -r item; do
            [[ ! -e $item || $item -ef $run/final || $item -ef $run/best ]] || realpath -- "$item"
        done
}

# content PATH: of a file, or of the files in a folder.
content() { find -L "$1" -maxdepth 1 -type f -print0 | LC_ALL=C sort -z | xargs -0r cat; }

# begin INPUT...: the stages that follow depend on the profile, the files that it names, any $roles, and these files,
# which may be too big to hash. Once something has been trained, they may not change: an adapter must stay beside the
# split that it learned. The array $outputs has the names that the pipeline writes in $run.
begin() {
    local named programs=("$bin"/*) file recorded
    [[ -n ${claimed:-} ]] || claim
    mkdir -p "$run"
    [[ -f $run/.inputs ]] || refuse_foreign "${outputs[@]}"
    recorded=$(cat "$run/.inputs" 2>/dev/null || true)
    history=$({ cat -- "$config" && printf %s "${roles:-}" && stat -Lc '%s %Y' -- "$@"; } | sha256sum)
    mapfile -t named < <(settings "${programs[@]##*/}" | named_files)
    # Version 0.1.0 left the named files out of .inputs. Its trained folders hold while those are no newer.
    if ((${#named[@]})) && ! [[ -d $run/checkpoints && $recorded == "$history" && -z $(find -L "${named[@]}" -newer "$run/.inputs") ]]; then
        history=$({ echo "$history" && for file in "${named[@]}"; do content "$file"; done; } | sha256sum)
    fi
    if [[ -d $run/checkpoints && $recorded != "$history" ]]; then
        die "$run was trained with another profile, prompt, model or data; use another folder, or remove it"
    fi
    [[ -d $run/checkpoints ]] || whole "$run/.inputs" echo "$history"
}

# prompt_as_trained PROGRAM SETTINGS: sets the array $as_trained to the options that give a base model, in that program,
# the prompt of those settings of tokenize-pack. An adapter brings that prompt itself; the program's own outranks both.
prompt_as_trained() {
    as_trained=()
    [[ $(settings "$1") != *$'\nprompt = '* ]] || return 0
    mapfile -t as_trained < <(sed -nE "s/^prompt = /--prompt=/p; s/^chat = [\"']?([[:alnum:]]*).*/--chat=\1/p" <<<"$2")
}

# stage NAME [COMMAND...]: the output of the command, else of the function NAME, becomes $run/NAME.jsonl, whole or
# not at all. A stage is skipped if it has finished before and nothing that came before it has changed.
stage() {
    local output=$run/$1.jsonl stamp=$run/.$1.stamp
    if [[ -f $output && -f $stamp && $(<"$stamp") == "$history" ]]; then
        echo "== $1: done before" >&2
    else
        echo "== $1" >&2
        rm -f "$stamp"
        whole "$output" "${@:$# > 1 ? 2 : 1}"
        echo "$history" >"$stamp"
    fi
    history=$(cat "$stamp" "$output" | sha256sum)
}

# The recipes agree on which games are held out, so that their models can be set side by side.
by_game() { "$bin/split" --validation-fraction 0.05 --test-fraction 0.05; }

# frozen_positions PGN...: at most 1,000 for validation and 1,000 for the test, whatever is trained.
frozen_positions() {
    "$bin/pgn-sample" --history --count 24000 -- "$@" | by_game |
        jq -sc 'limit(1000; .[] | select(.split == "validation")), limit(1000; .[] | select(.split == "test"))'
}

# only SPLIT [FILE...]: of records that chesspipe wrote.
only() { grep -h -- "\"split\":\"$1\"" "${@:2}" || (($? == 1)); }

# both_selections FILE NAME OPTION...: a model's own answers, then its likeliest legal moves.
both_selections() {
    for selection in greedy legal-rerank; do
        only test "$1" | with gen-move --player "model,name=$2" --selection "$selection" \
            --manifest "$run/$2-$selection.json" "${@:3}"
    done
}
