# shellcheck shell=bash disable=SC2034,SC2154
# What the phases are made of. A stage writes records to stdout, and all else into its own folder, $out.

# A stage sees, and depends on, only these sections of the profile.
declare -A programs=(
    [sample]="pgn-sample split"
    [label]="sf-label"
    [train]="tokenize-pack lora-train"
    [answer]="gen-move score-sf"
    [pick]="gen-move score-sf"
    [look]="gen-move score-sf"
    [play]="elo-play"
)

# sample PGN: each split is cut to its minimum, since a hash only approaches the fractions.
sample() {
    with pgn-sample --manifest "$out/pgn-sample.json" -- "$1" | with split --manifest "$out/split.json" >"$out/all.jsonl"
    jq -c -s --slurpfile split "$out/split.json" 'group_by(.split)[] |
        $split[0].options["minimum-" + .[0].split] as $wanted | if $wanted > 0 then .[:$wanted][] else .[] end' "$out/all.jsonl"
}

# with_splits SPLIT... <RECORDS
with_splits() { jq -c 'select(.split | IN($ARGS.positional[]))' --args "$@"; }

# label POSITIONS SPLIT...
label() {
    with_splits "${@:2}" <"$1" >"$out/positions.jsonl"
    with sf-label --cache "$run/labels.db" --manifest "$out/sf-label.json" "$out/positions.jsonl"
}

# train LABELLED --model MODEL OPTION...
train() {
    with tokenize-pack "$2" "$3" --manifest "$out/tokenize-pack.json" "$1" >"$out/tokens.jsonl"
    with lora-train "${@:2}" --out "$out" --manifest "$out/lora-train.json" "$out/tokens.jsonl"
}

# answer POSITIONS OPTION...
answer() {
    with gen-move --journal "$out/${part:-}journal.jsonl" --manifest "$out/${part:-}gen-move.json" "$@" |
        with score-sf --cache "$run/labels.db" --manifest "$out/${part:-}score-sf.json"
}

# pick LABELLED TRAINING
pick() {
    ln -sfn "$(realpath --relative-to "$out" "$2")/checkpoints" "$out/checkpoints"
    mkdir -p "$out/pick"
    ln -sf ../../../labels.db "$out/pick/labels.db"
    "$root/pipelines/pick.sh" "$config" "$out" "$1" >&2
    cp "$out/pick/$(basename "$(readlink "$out/best")")/gen-move.json" "$out"
    cat "$out"/pick/{base,step-*}/scored.jsonl
}

# look POSITIONS --model MODEL --adapter DIR [OPTION...]: the one stage that reads the test split; the options are the
# base's. It is written down before it begins, so that a look which was cut short still counts.
look() {
    local selection
    if ! grep -qx "$key" "$looks"; then
        [[ ! -s $looks || -n ${LOOK_AGAIN:-} ]] ||
            die "this run has had its look at the test split, with another checkpoint, model, data or profile." \
                "Choosing after a look makes test figures too good; to look again all the same, add LOOK_AGAIN=yes"
        echo "$key" >>"$looks"
        sync "$looks"
    fi
    with_splits test <"$1" >"$out/positions.jsonl"
    for selection in greedy legal-rerank; do
        part=base-$selection. answer "$out/positions.jsonl" --player model,name=base "$2" "$3" "${@:6}" --selection "$selection"
        part=best-$selection. answer "$out/positions.jsonl" --player model,name=best "${@:2:4}" --selection "$selection"
    done
}

# play OPTION...
play() {
    with elo-play --journal "$out/journal.jsonl" --pgn "$out/games.pgn" --manifest "$out/elo-play.json" "$@"
}

# ---- Runs of steps that several phases need ----

# memorise NAME OPTION...: trains on the examples, then asks for them back.
memorise() {
    step "$1" train "$here/examples.jsonl" --model "$model" "${@:2}"
    step "$1-answers" answer "$here/examples.jsonl" --player "model,name=$1" --adapter "$here/$1/final"
}

labelled_data() {
    profile
    step data label "$here/positions.jsonl" train validation
}

# learn NAME OPTION...: from the labelled data, under the profile.
learn() { step "$1" train "$here/data.jsonl" --model "$model" "${@:2}"; }

wide_run() {
    profile phase5 phase7-wide
    learn wide
}

best_checkpoint() {
    labelled_data
    wide_run
    step pick pick "$here/data.jsonl" "$here/wide"
    trained_with=$(settings tokenize-pack)
}

# games base|best SELECTION CONTEXT
games() {
    prompt_as_trained elo-play "$trained_with"
    local adapter=("${as_trained[@]}")
    [[ $1 == base ]] || adapter=(--adapter "$here/pick/best")
    step "$1-$2-$3" play --player "model,name=$1" --model "$model" "${adapter[@]}" --selection "$2" --context "$3" \
        ${GAMES:+--games "$GAMES"}
}
