# shellcheck shell=bash disable=SC2034,SC2154
# The stages that the phases run through `step` (run.sh). A stage writes records to stdout, and its other files into
# its own folder, $out. A stage's name and arguments are hashed into that folder's name, so they must not change.

# The sections of the profile that each stage reads. A change in another section does not rerun the stage.
declare -A programs=(
    [sample]="pgn-sample split"
    [label]="sf-label"
    [train]="tokenize-pack lora-train"
    [answer]="gen-move score-sf"
    [pick]="gen-move score-sf"
    [look]="gen-move score-sf"
    [play]="elo-play"
)

# sample PGN: samples and splits positions. split meets its fractions only roughly, so each split is then cut to
# exactly its minimum size.
sample() {
    with pgn-sample --manifest "$out/pgn-sample.json" -- "$1" | with split --manifest "$out/split.json" >"$out/all.jsonl"
    jq -c -s --slurpfile split "$out/split.json" 'group_by(.split)[] |
        $split[0].options["minimum-" + .[0].split] as $wanted | if $wanted > 0 then .[:$wanted][] else .[] end' "$out/all.jsonl"
}

# with_splits SPLIT... <RECORDS: keeps the records of these splits.
with_splits() { jq -c 'select(.split | IN($ARGS.positional[]))' --args "$@"; }

# label POSITIONS SPLIT...: labels the positions of these splits with Stockfish.
label() {
    with_splits "${@:2}" <"$1" >"$out/positions.jsonl"
    with sf-label --cache "$run/labels.db" --manifest "$out/sf-label.json" "$out/positions.jsonl"
}

# train LABELLED --model MODEL OPTION...: trains an adapter. The options go to lora-train.
train() {
    with tokenize-pack "$2" "$3" --manifest "$out/tokenize-pack.json" "$1" >"$out/tokens.jsonl"
    with lora-train "${@:2}" --out "$out" --manifest "$out/lora-train.json" "$out/tokens.jsonl"
}

# answer POSITIONS OPTION...: asks a player for moves and scores them. The options go to gen-move. The optional
# $part is a prefix for the journal and manifests, so that one stage can call this function several times.
answer() {
    with gen-move --journal "$out/${part:-}journal.jsonl" --manifest "$out/${part:-}gen-move.json" "$@" |
        with score-sf --cache "$run/labels.db" --manifest "$out/${part:-}score-sf.json"
}

# pick LABELLED TRAINING: runs pick.sh on the checkpoints of the folder TRAINING, which is left unchanged.
pick() {
    ln -sfn "$(realpath --relative-to "$out" "$2")/checkpoints" "$out/checkpoints"
    mkdir -p "$out/pick"
    ln -sf ../../../labels.db "$out/pick/labels.db"
    "$root/pipelines/pick.sh" "$config" "$out" "$1" >&2
    cp "$out/pick/$(basename "$(readlink "$out/best")")/gen-move.json" "$out"
    cat "$out"/pick/{base,step-*}/scored.jsonl
}

# look POSITIONS --model MODEL --adapter DIR [OPTION...]: evaluates the base model and the adapter on the test split,
# which no other stage evaluates on. The options apply to the base model only. The evaluation is logged in looks.txt
# before it starts, so an interrupted one still counts as a use of the test split. Repeating it is not a second use.
look() {
    local selection
    if ! grep -qx "$key" "$looks"; then
        [[ ! -s $looks || -n ${LOOK_AGAIN:-} ]] ||
            die "this run has already used the test split, with another checkpoint, model, data or profile." \
                "Choosing a model after seeing test results inflates them; to test again anyway, add LOOK_AGAIN=yes"
        echo "$key" >>"$looks"
        sync "$looks"
    fi
    with_splits test <"$1" >"$out/positions.jsonl"
    for selection in greedy legal-rerank; do
        part=base-$selection. answer "$out/positions.jsonl" --player model,name=base "$2" "$3" "${@:6}" --selection "$selection"
        part=best-$selection. answer "$out/positions.jsonl" --player model,name=best "${@:2:4}" --selection "$selection"
    done
}

# play OPTION...: plays whole games. The options go to elo-play.
play() {
    with elo-play --journal "$out/journal.jsonl" --pgn "$out/games.pgn" --manifest "$out/elo-play.json" "$@"
}

# ---- Sequences of steps that several phases share ----

# memorise NAME OPTION...: trains an adapter on the examples, and then has it answer the same examples.
memorise() {
    step "$1" train "$here/examples.jsonl" --model "$model" "${@:2}"
    step "$1-answers" answer "$here/examples.jsonl" --player "model,name=$1" --adapter "$here/$1/final"
}

labelled_data() {
    profile
    step data label "$here/positions.jsonl" train validation
}

# train_adapter NAME OPTION...: trains on the labelled data with the current profile.
train_adapter() { step "$1" train "$here/data.jsonl" --model "$model" "${@:2}"; }

# The "wide" run trains multi-PV with the chunked loss, whose lower memory allows larger micro-batches.
wide_run() {
    profile phase5 phase7-wide
    train_adapter wide
}

# Picks the best checkpoint of the wide run, and leaves that run's tokenize-pack settings in $trained_with.
best_checkpoint() {
    labelled_data
    wide_run
    step pick pick "$here/data.jsonl" "$here/wide"
    trained_with=$(settings tokenize-pack)
}

# games base|best SELECTION CONTEXT: the base model or the best checkpoint plays games. Call best_checkpoint first.
games() {
    prompt_as_trained elo-play "$trained_with"
    local adapter=("${as_trained[@]}")
    [[ $1 == base ]] || adapter=(--adapter "$here/pick/best")
    step "$1-$2-$3" play --player "model,name=$1" --model "$model" "${adapter[@]}" --selection "$2" --context "$3" \
        ${GAMES:+--games "$GAMES"}
}
