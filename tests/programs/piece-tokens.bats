#!/usr/bin/env bats
# {piece_tokens}, and distillation with --target scores. The tiny Llama has an untied head, and the tiny Qwen3
# a tied one. Both have spare rows after their tokenizer's last token, so the piece tokens replace some rows
# and add others.
# shellcheck disable=SC2016,SC2154
load ../support/common
load ../support/model
load ../support/text

start='{"fen": "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1"}'
exact=(--precision fp32 --jobs 1)

# pack MODEL OPTION...: sets $model, and writes token records with piece tokens to tokens.jsonl.
pack() {
    model=$1
    [[ -d $model ]] || model=$BATS_FILE_TMPDIR/$1
    "$bin/tokenize-pack" --model "$model" --prompt '{piece_tokens}' "${@:2}" "$positions" >tokens.jsonl
}

# learn RUN OPTION...: trains a new adapter until it knows the best moves of the training positions.
learn() {
    "$bin/lora-train" --model "$model" --out "$1" --max-steps 30 --optimizer muon --learning-rate 1e-2 \
        "${exact[@]}" "${@:2}" tokens.jsonl >"$1.jsonl"
}

scored() {
    "$bin/gen-move" --scores "${exact[@]}" "$@" "$positions"
}

# same_scores A B: the records of gen-move have the same prompts and answers, and scores within 1e-3.
same_scores() {
    holds "$1" '[., $other] | transpose[] | (.[0].prompt == .[1].prompt), (map(.scores) | transpose[] |
        .[0].answer == .[1].answer and (.[0].logprob - .[1].logprob | fabs) < 1e-3)' --slurpfile other "$2"
}

# knows_best_moves FILE: gen-move played the teacher's move in every training position.
knows_best_moves() {
    holds "$1" 'map(select(.split == "train")) | length == 7, (.[] | .move == .teacher_moves[0].move)'
}

@test "the tokens and their features are those that saved adapters and checkpoints were trained with" {
    # If the features change on purpose, raise PIECE_FEATURES_VERSION. The names may never change.
    unit=$checkout/build/tests/unit/piece_tokens
    "$unit" names >list
    [[ $(sort -u list | wc -l) == 4626 && $(sha256sum <list) == 2480d8343198f6e7* ]]
    [[ $("$unit" features | sha256sum) == db9ebd5c85e121bd* ]]
    pack qwen3
    learn run --max-steps 1
    head -c 200 run/final/token_features.safetensors >header
    grep -aqF '"piece_features.v1":{"dtype":"F32","shape":[2127,21]' header
}

@test "token ids and scores match PEFT's" {
    piece_parity "$bin" cpu scores
}

@test "the loss and the gradients match PyTorch's, on every kernel path" {
    for path in $(kernel_paths); do
        CHESSPIPE_KERNELS=$path piece_parity "$bin" cpu gradients bf16
    done
}

@test "a saved adapter plays what it learned, with the loss that training reported" {
    for family in llama qwen3; do
        pack $family
        learn $family
        scored --adapter $family/final >out
        knows_best_moves out
        holds out 'all(.output_tokens == 1 and .prompt_tokens <= 34)'
        holds out 'map(select(.split == "validation") | .teacher_moves[0].move as $best | .scores[] |
            select(.move == $best).logprob) | add / length + $steps[-1].validation_loss | fabs < 1e-3' \
            --slurpfile steps $family.jsonl
    done
}

@test "a killed run resumes to the same bytes, with either optimizer" {
    pack llama --objective multipv
    for optimizer in adamw muon; do
        options=(--max-steps 70 --batch-size 1 --save-every 7 --optimizer "$optimizer" --jobs 1)
        train "whole-$optimizer" "${options[@]}"
        for step in 9 22; do
            signal_after SIGKILL $step "$bin/lora-train" --adapter "$model/adapter" \
                --out "killed-$optimizer" "${options[@]}" tokens.jsonl
        done
        train "killed-$optimizer" "${options[@]}" 2>log
        grep -q "resuming from" log
        same_run {whole,killed}-"$optimizer"
        cmp {whole,killed}-"$optimizer"/final/token_features.safetensors
    done
    rm -r whole-muon/final
    rm whole-muon/checkpoints/*/token_features.safetensors
    fails_with 1 "token_features.safetensors" train whole-muon "${options[@]}"
}

@test "training goes on from an adapter or from its merged model, and starts from their scores" {
    for family in llama qwen3; do
        pack $family
        learn first --max-steps 5
        scored --adapter first/final >want
        "$bin/model-merge" --adapter first/final --dtype fp32 --positions "$positions" --out merged >said
        holds said '.[0].rounding.max_logprob_difference < 1e-3'
        scored --model merged >got 2>log
        same_scores got want
        run -1 grep "not been trained" log

        learn unmoved --adapter first/final --max-steps 1 # the first step's learning rate is 0
        cmp {first,unmoved}/final/adapter_model.safetensors
        learn further --adapter first/final
        scored --adapter further/final >got
        knows_best_moves got

        pack merged
        learn second-unmoved --max-steps 1
        scored --adapter second-unmoved/final >got
        same_scores got want
        learn second
        scored --adapter second/final >want
        knows_best_moves want
        "$bin/model-merge" --adapter second/final --dtype fp32 --skip-check --out again
        scored --model again >got
        same_scores got want
        cmp {merged,again}/tokenizer.json
        rm -r first merged unmoved further second-unmoved second again
    done
}

@test "a merged folder describes the new tokens to transformers, and to the reader" {
    cp -r "$BATS_FILE_TMPDIR/qwen3" base
    echo '{"tokenizer_class": "Qwen2Tokenizer", "added_tokens_decoder": {}, "pad_token": "x"}' \
        >base/tokenizer_config.json
    echo '{}' >base/added_tokens.json
    pack base
    learn run --max-steps 1
    "$bin/model-merge" --adapter run/final --skip-check --out merged
    holds merged/tokenizer_config.json '.[0] == {tokenizer_class: "PreTrainedTokenizerFast", pad_token: "x"}'
    [[ ! -e merged/added_tokens.json ]]
    holds merged/config.json '.[0] | .tie_word_embeddings and
        .vocab_size == $file[0].added_tokens[-1].id + 1' --slurpfile file merged/tokenizer.json
    cmp {merged,run/final}/tokenizer.json
    grep -qF '<|board|><|pa7|>' merged/README.md
}

@test "an untrained model answers with a warning, and the same answers every time" {
    python3 "$root/tests/support/tiny_model.py" smoke spacious # it has spare rows for all the new tokens
    for base in "$BATS_FILE_TMPDIR/llama" spacious; do
        for player in "--model=$base" "--adapter=$base/adapter"; do
            scored "$player" --prompt '{piece_tokens}' >first 2>log
            grep -q "has not been trained on {piece_tokens}" log
            scored "$player" --prompt '{piece_tokens}' --batch-size 1 >second
            same_scores first second
            holds first '.[].raw_output | test("^([a-h][1-8]){2}[nbrq]?$|^<[|]token[0-9]+[|]>$")'
        done
    done
    pack spacious
    learn run
    "$bin/model-merge" --adapter run/final --skip-check --out merged
    holds merged/config.json '.[0].vocab_size == 16384'
    scored --model merged >out
    knows_best_moves out
}

@test "a token that names the wrong piece is not played as the right one's move" {
    echo '{"fen": "7k/8/8/8/8/8/8/R3K3 w - - 0 1", "played": "a1a2"}' >rook
    positions=rook pack qwen3
    learn run
    for piece in R Q; do
        sed "s/R3K3/${piece}3K3/; s/7k/6k1/" rook | "$bin/gen-move" --adapter run/final --jobs 1
    done >out
    holds out '.[0].move == "a1a2", (.[1] | .move == null and (.raw_output | startswith("<|token")))'
}

@test "every selection, sampling, games, puzzles and uci-bot work with the adapter" {
    cp -r "$BATS_FILE_TMPDIR/qwen3" m
    edit m/config.json '.max_position_embeddings = 2000' # for the arena's and the puzzles' prompts
    pack m
    learn run
    player=(--adapter run/final --jobs 1)
    "$bin/gen-move" "${player[@]}" --selection legal-rerank "$positions" >out
    knows_best_moves out
    "$bin/gen-move" "${player[@]}" --temperature 5 --top-k 1 --extraction lenient "$positions" >out
    knows_best_moves out
    sample() {
        "$bin/gen-move" "${player[@]}" --selection "$selection" --temperature 5 "$@" "$positions" |
            jq .raw_output
    }
    for selection in greedy legal-rerank; do
        same <(sample --seed 1) <(sample --seed 1 --batch-size 2)
        differ <(sample --seed 1) <(sample --seed 2)
    done

    for options in --selection={greedy,retry,retry-with-legal-list} --context=arena; do
        "$bin/elo-play" "${player[@]}" --opponent random --games 2 --max-plies 12 "$options" >games
        holds games 'length == 2 and all(.result != null)'
    done
    "$bin/elo-play" "${player[@]}" --opponent random --games 2 --max-plies 12 --selection legal-rerank >games
    holds games 'length == 2 and all(.termination == "max_plies")'
    fails_with 1 "fen-pgn cannot be shown under" \
        "$bin/elo-play" "${player[@]}" --opponent random --context fen-pgn

    for options in --mode={normal,cheating,pass,modulo} --puzzle-prompts --selection=legal-rerank; do
        "$bin/puzzle-solve" "${player[@]}" --limit 2 "$options" "$fixtures/puzzles/mates.jsonl" >solved
        holds solved 'length == 2'
    done

    printf 'uci\nposition fen %s\ngo movetime 9000\n' "6k1/5ppp/8/8/8/8/5PPP/R5K1 w - - 0 30" >commands
    "$bin/uci-bot" "${player[@]}" <commands >said
    grep -q '^bestmove a1a8' said
}

@test "inside a chat, or among other text, each piece is still one token" {
    cp -r "$BATS_FILE_TMPDIR/qwen3" m
    edit m/config.json '.eos_token_id = 2'
    cp "$fixtures/chat/qwen.jinja" m/chat_template.jinja
    pack m
    mv tokens.jsonl plain.jsonl
    for option in --chat '--prompt=Board: {piece_tokens} Go'; do
        pack m "$option"
        holds tokens.jsonl '[., $plain] | transpose[] | .[0].answers == .[1].answers and
            (.[1].prompt_ids as $ids | .[0].prompt_ids | length > ($ids | length) and index($ids) > 0)' \
            --slurpfile plain plain.jsonl
    done
    pack m --chat
    learn run --max-steps 60
    scored --adapter run/final >out
    knows_best_moves out
    holds out 'all(.prompt | test("^<.im_start.>user\n<.board.>"))'
}

@test "--prompt with a brace is the template itself, unless a file has that name" {
    ask() { "$bin/gen-move" --model "$BATS_FILE_TMPDIR/llama" --jobs 1 --scores --prompt "$1" <<<"$start"; }
    ask 'Go {fen}' >out
    holds out '.[0].prompt | startswith("Go rnbqkbnr/")'
    echo 'File {fen}' >'Go {fen}'
    ask 'Go {fen}' >out
    holds out '.[0].prompt | startswith("File rnbqkbnr/")'
    fails_with 1 "unknown placeholder {piece_token}" ask '{piece_token}'
    fails_with 1 "piece_tokens: No such file" ask piece_tokens
    fails_with 1 "prompt" \
        "$bin/gen-move" --model "$fixtures/model-v1/char" --prompt '{piece_tokens}' <<<"$start"
}

@test "each score has the text that was scored" {
    answer_to_g1f3() {
        "$bin/gen-move" --scores --jobs 1 "$@" <<<"$start" | jq -j '.scores[] | select(.move == "g1f3").answer'
    }
    cp -r "$BATS_FILE_TMPDIR/llama" m
    edit m/config.json '.eos_token_id = 2'
    [[ $(answer_to_g1f3 --model m) == ' g1f3<|im_end|>' ]]
    [[ $(answer_to_g1f3 --model m --prompt '{piece_tokens}') == '<|Ng1-f3|>' ]]
    [[ $(answer_to_g1f3 --model "$fixtures/model-v1/board") == g1f3 ]]
    [[ $(answer_to_g1f3 --model "$fixtures/model-v1/char") == *g1f3* ]]
    scored --model m --prompt '{piece_tokens}' >out
    holds out '.[0].scores[] | select(.move == "e7c8").answer == "<|Ne2-c1|>"' # Black's move, as White's
}

@test "--target scores gives every move of the teacher's, best first" {
    scored --model "$fixtures/model-v1/board" >taught
    positions=taught pack qwen3 --target scores --objective multipv
    holds tokens.jsonl '[., $taught] | transpose[] | [.[0].answers, (.[1].scores | sort_by(-.logprob))] |
        transpose[] | .[0].move == .[1].move and (.[0].score_cp - 100 * .[1].logprob | fabs) < 1e-3' \
        --slurpfile taught taught
    jq -c '.answers[:2]' tokens.jsonl >want
    positions=taught pack qwen3 --target scores --objective multipv --multipv 2
    jq -c .answers tokens.jsonl | same - want
    positions=taught pack qwen3 --target scores
    jq -c '.answers | map(.move)' tokens.jsonl | same - <(jq -c '[.[0].move]' want)
    jq -c 'del(.teacher_moves)' taught >unlabelled
    positions=unlabelled fails_with 1 "no teacher_moves, target_move" pack qwen3
}

@test "model-train --target scores finds nothing to learn from the model's own scores" {
    board=$fixtures/model-v1/board
    scored --model "$board" >own
    jq -c '.scores[0].logprob += 5' own >other
    for teacher in own other; do
        "$bin/model-train" --model "$board" --target scores --objective multipv --hard-weight 0 \
            --max-steps 1 "${exact[@]}" --out "run-$teacher" $teacher
    done >steps
    holds steps '(.[0].validation_loss | fabs) < 1e-4 and .[1].validation_loss > 0.1'
}

@test "bad scores are refused with the line and the cause" {
    while IFS='|' read -r scores cause; do
        jq -c ".scores = $scores" <<<"$start" >bad
        positions=bad fails_with 1 "bad:1: $cause" pack qwen3 --target scores
        fails_with 1 "bad:1: $cause" \
            "$bin/model-train" --model "$fixtures/model-v1/board" --target scores --out run bad
    done <<'CASES'
null|no scores; gen-move --scores adds them
[]|scores: not a list of one or more moves
{e2e4: -1}|scores: not a list of one or more moves
[{move: "e2e5", logprob: -1}]|scores:
[{move: "e2e4"}]|scores: 'e2e4' needs a logprob
[{move: "e2e4", logprob: "-1"}]|scores: 'e2e4' needs a logprob
[{move: "e2e4", logprob: -1e300}]|scores: 'e2e4' needs a logprob
[{move: "e2e4", logprob: -1}, {move: "e2e4", logprob: -2}]|scores: 'e2e4' is listed twice
CASES
}

@test "piece tokens' ids are refused under another template, and an adapter's under another vocabulary" {
    pack qwen3
    learn run --max-steps 1
    jq -c '.template = "{fen}"' tokens.jsonl >changed
    fails_with 1 "is not a token id from 0 to 4098" "$bin/lora-train" --model "$model" --out other changed
    cp -r "$model" m
    cp "$fixtures/tokenizers/llama3/tokenizer.json" m
    fails_with 1 "its added tokens do not follow the vocabulary of m" scored --adapter run/final --model m
}
