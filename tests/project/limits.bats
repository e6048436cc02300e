#!/usr/bin/env bats
# The limits of docs/records.md. Input beyond a limit is refused quickly and in little memory, and input within it is
# not slow. A file's content cannot make a program read outside the file's folder, or send commands to an engine.
# shellcheck disable=SC2016,SC2154
load ../support/common
unsanitized
load ../support/engine

start='rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 1'

# capped PROGRAM OPTION...: runs a program with 1 GiB of memory, and less time than mishandling these inputs would take.
# It runs on one core, since every thread takes address space.
capped() (
    ulimit -v $((1 << 20))
    core=$(awk '/^Cpus_allowed_list/ { print $2 + 0 }' /proc/self/status)
    MALLOC_ARENA_MAX=1 timeout 30 taskset -c "$core" "$bin/$1" "${@:2}"
)

refuses() {
    fails_with 1 "$1" capped "${@:2}"
}

# repeated COUNT TEXT: prints the ASCII text COUNT times.
repeated() {
    local block
    block=$(head -c $(($1 < 1000 ? $1 : 1000)) /dev/zero | sed "s|\x00|$2|g")
    { yes -- "$block" || true; } | { tr -d '\n' || true; } | head -c $(($1 * ${#2}))
}

# model FAMILY: copies a small model to the folder m.
model() {
    rm -rf m
    cp -r "$fixtures/model-v1/$1" m
}

edit() {
    jq "${@:2}" "$1" >edited
    mv edited "$1"
}

model_refuses() {
    refuses "$1" gen-move --model m <<<"{\"fen\":\"$start\"}"
}

# weights LENGTH: makes stdin the header of m's weights, with LENGTH as its declared length.
weights() {
    printf '%b' "$(printf '\\x%02x' $(($1 & 255)) $(($1 >> 8 & 255)) $(($1 >> 16 & 255)) $(($1 >> 24)) 0 0 0 0)" |
        cat - "${2:-/dev/null}" >m/model.safetensors
}

header() {
    cat >header.json
    weights "$(wc -c <header.json)" header.json
}

@test "input that never ends is refused by every reader" {
    head -c 20M /dev/zero | tr '\0' a | zstd -q >line.zst
    endless() { while cat line.zst; do :; done; }
    refuses "stdin:1: a line longer than 16 MiB" split < <(endless)
    refuses "stdin:1: a line longer than 16 MiB" puzzle-read < <(endless)
    refuses "stdin:1: a line longer than 16 MiB" uci-bot --player random < <(endless)
    refuses "stdin:1: no game ends within 4 MiB" pgn-sample --jobs 1 < <(endless)
    fails_with 2 "/dev/zero: over 256 MiB" capped split --config /dev/zero
    refuses "/dev/zero is not a plain file" gen-move --player random --journal /dev/zero </dev/null
}

@test "a zstd window may be 2 GiB" {
    frame() { printf '\x28\xb5\x2f\xfd\x00%b\x09\x00\x00\n' "$1"; }
    frame '\xa8' | "$bin/split"
    refuses "stdin: its zstd window is over 2 GiB" split < <(frame '\xb0')
}

@test "JSON's brackets, values and repeated keys cannot make it slow or large" {
    for lead in '' ':'; do
        model board
        { echo "$lead" && repeated 500 '[' && repeated 500 ']' && echo : && repeated 40000000 ']'; } >m/config.json
        model_refuses "not valid JSON: an unexpected character"
    done
    { printf '[' && repeated $((1 << 24)) '0,' && echo '0]'; } >m/config.json
    model_refuses "config.json:1: not valid JSON: more than 16,777,216 keys and values"

    { printf '{' && repeated 200000 '"Played":0,' && echo "\"fen\":\"$start\"}"; } >keys
    capped split keys 2>notes >out
    [[ $(grep -c "did you mean 'played'" notes) == 1 ]]
}

@test "a profile may repeat a key any number of times" {
    { echo '[split]' && repeated 200000 'seed=1;' | tr ';' '\n' && echo 'seed=7'; } >profile.ini
    capped split --config profile.ini --manifest m.json </dev/null
    holds m.json '.[0].options.seed == 7'
}

@test "variations nest as deep as a game's text allows" {
    { echo 1. e4 && repeated 400000 '(d4 ' && repeated 400000 ')' && echo 'e5 1-0'; } >deep.pgn
    capped pgn-sample --jobs 1 --strict --all --minimum-ply 0 deep.pgn >out
    holds out 'map(.played) == ["e2e4", "e7e5"]'
}

@test "a game has at most 20,000 plies, in a record, an opening or a GUI's command" {
    moves=$(repeated 5000 'g1f3 g8f6 f3g1 f6g8 ')
    game() { jq -Rc '{player: "a", color: "white", white: "a", black: "b", result: "1-0", moves: split(" ")}' <<<"$1"; }
    game "${moves% }" | capped report >out
    holds out '.[0].games == 1'
    refuses "stdin:1: moves[20000]: more than 20000 plies" report < <(game "${moves}e2e4")

    echo "{\"moves_uci\":\"${moves}e2e4\"}" >book
    refuses "book:1: moves_uci: more than 20000 plies" elo-play --player random --opponent random --openings book

    printf 'position startpos moves %s\ngo\n' "$moves" "${moves}e2e4" | capped uci-bot --player random >out
    grep -c 'bestmove [a-h]' out | grep -x 1
    grep -x 'info string stdin:3: position: move 20001: more than 20000 plies' out
}

@test "a puzzle has at most 10,000 moves" {
    puzzle() {
        echo '<|puzzle-start|>'
        repeated "$1" "<!position-start!>;FEN: $start;Best move (UCI): e2e4;<!position-end!>;" | tr '!;' '|\n'
        echo '<|puzzle-end|>'
    }
    [[ $(puzzle 10000 | capped puzzle-read | wc -l) == 10000 ]]
    refuses "stdin:40005: a puzzle of more than 10000 moves" puzzle-read < <(puzzle 10001)
}

@test "a tree cannot list a move twice" {
    head -n 1 "$fixtures/treenn/trees.jsonl" >tree
    edit tree -c '.tree.expansions[0].moves |= (split(" ") | .[0] = "e2e4" | .[1] = "e2e4" | join(" "))'
    refuses "tree:1: tree: expansion 1: e2e4 is listed twice" tree-train --out run tree
}

@test "a safetensors header has at most 100 MB and 65,536 tensors, and its shapes ask for no memory" {
    model board
    weights 100000000 && truncate -s 101000000 m/model.safetensors
    model_refuses "model.safetensors: not valid JSON"
    weights 100000001 && truncate -s 101000000 m/model.safetensors
    model_refuses "model.safetensors: a header of over 100 MB"

    empty() { seq -f '"%g":{"dtype":"F32","shape":[0],"data_offsets":[0,0]}' "$1" | paste -sd , | sed 's/.*/{&}/'; }
    empty 65536 | header
    model_refuses "no tensor transformer.wte.weight"
    empty 65537 | header
    model_refuses "model.safetensors: more than 65536 tensors"

    header <<<'{"a":{"dtype":"F32","shape":[4294967296,4294967296],"data_offsets":[0,0]}}'
    model_refuses "tensor a: its shape is impossible"
    header <<<'{"transformer.wte.weight":{"dtype":"F32","shape":[0],"data_offsets":[0,0]},
        "a.bias":{"dtype":"I8","shape":[1000000000000000],"data_offsets":[0,0]}}'
    model_refuses "tensor a.bias: has type I8"
}

@test "an index names at most 512 shards" {
    model board
    rm m/model.safetensors
    index() { jq -n "[range($1) | {key: tostring, value: \"\(.).safetensors\"}] | {weight_map: from_entries}"; }
    index 512 >m/model.safetensors.index.json
    model_refuses "the folder has no 0.safetensors"
    index 513 >m/model.safetensors.index.json
    model_refuses "model.safetensors.index.json: more than 512 shards"
}

@test "a config's sizes have limits, and within them cannot exhaust memory" {
    model char
    llama='{model_type: "llama", vocab_size: 4194304, hidden_size: 65536, intermediate_size: 262144, head_dim: 256,
        num_hidden_layers: 1024, num_attention_heads: 1024, rms_norm_eps: 1e-5, rope_theta: 1e4, eos_token_id: 0}'
    header <<<'{"model.embed_tokens.weight":{"dtype":"F32","shape":[0],"data_offsets":[0,0]}}'
    jq -n "$llama" >m/config.json
    model_refuses "the weights need"
    for key in vocab_size hidden_size intermediate_size head_dim num_hidden_layers num_attention_heads; do
        jq -n "$llama | .$key += 1" >m/config.json
        model_refuses "config.json: $key is not a whole number from 1 to"
    done
    model board
    edit m/config.json '.n_inner = 1e15'
    model_refuses "config.json: the layers may have at most 1073741824 parameters"
}

@test "a tokenizer's added tokens and patterns cannot make it slow" {
    model char
    edit m/config.json '{model_type: "llama", vocab_size: 999, hidden_size: 8, intermediate_size: 8, eos_token_id: 0,
        num_hidden_layers: 1, num_attention_heads: 1, rms_norm_eps: 1e-5, rope_theta: 1e4}'
    echo "{\"fen\":\"$start\",\"played\":\"e2e4\"}" >in
    edit m/tokenizer.json '.added_tokens = [{id: (.model.vocab | length), content: ("x" * 1024)}]'
    capped tokenize-pack --model m in >out
    edit m/tokenizer.json '.added_tokens[0].content += "x"'
    refuses "tokenizer.json: added token 1 is longer than 1024 bytes" tokenize-pack --model m in

    # The pattern takes millions of steps at each letter of the prompt, which PCRE2's own limit allows.
    edit m/tokenizer.json '.added_tokens = [] | .pre_tokenizer |= {type: "Sequence",
        pretokenizers: [{type: "Split", behavior: "Isolated", pattern: {Regex: "(?:.|.){20}[#@]"}}, .]}'
    refuses "in:1: the pre_tokenizer's pattern: match limit exceeded" tokenize-pack --model m in
}

# checks_untrusted FILE COMMAND...: the command notes when FILE is a link out of its folder, and refuses a FIFO.
checks_untrusted() {
    mkdir -p outside
    mv "$1" outside/file
    ln -sr outside/file "$1"
    run --separate-stderr capped "${@:2}" </dev/null
    [[ $stderr == *"$1 is a link out of the model's folder, to $PWD/outside/file"* ]]
    rm "$1" && mkfifo "$1"
    refuses "$1 is not a plain file" "${@:2}" </dev/null
    rm "$1" && mv outside/file "$1"
}

@test "a link out of a model's folder is named, and a pipe or a device in it is refused" {
    model char
    echo '{}' >m/generation_config.json
    for file in tokenizer.json generation_config.json model.safetensors; do
        checks_untrusted m/$file gen-move --model m
    done
    mv m/model.safetensors m/shard.safetensors
    echo '{"weight_map":{"a":"shard.safetensors"}}' >m/model.safetensors.index.json
    checks_untrusted m/model.safetensors.index.json gen-move --model m
    checks_untrusted m/shard.safetensors gen-move --model m
    ln -sf /dev/zero m/config.json
    model_refuses "m/config.json is not a plain file"
}

@test "the same holds for an adapter, a checkpoint, a controller and a tree network" {
    cp -r "$fixtures/run-v1/run/checkpoints/step-000002" adapter
    for file in adapter_model.safetensors chesspipe.json state.json; do
        checks_untrusted adapter/$file gen-move --adapter adapter
    done
    cp -r "$fixtures/tree/controller-v1" controller
    for file in model.safetensors encoder/model.safetensors; do
        checks_untrusted controller/$file stop-eval --rule controller
    done
    checks_untrusted controller/encoder/model.safetensors stop-train --encoder controller/encoder --out out
    cp -r "$fixtures/model-v1/run" run
    checks_untrusted run/checkpoints/step-000002/adam_m.safetensors model-train --model "$fixtures/model-v1/board" --out run \
        "$fixtures/scratch/positions.jsonl"
}

@test "links within the folder, or from a snapshot to its blobs, get no note, and other links are followed too" {
    mkdir -p cache/{blobs,snapshots}
    cp -r "$fixtures/model-v1/char" cache/snapshots/0
    ln -s cache/snapshots/0 m
    mv m/model.safetensors cache/blobs/1 && ln -s ../../blobs/1 m/model.safetensors
    mkdir m/kept && mv m/tokenizer.json m/kept && ln -s kept/tokenizer.json m
    starts 1 | capped gen-move --model m --selection legal-rerank >out 2>said
    holds out '.[0].legal'
    run -1 grep 'a link' said
    mkdir farm
    ln -s "$PWD"/m/* farm
    cp --remove-destination m/config.json farm
    starts 1 | capped gen-move --model farm --selection legal-rerank | jq .move | same - <(jq .move out)
}

@test "an engine is sent a rewritten FEN and moves, never a file's text" {
    told_only_ours() {
        grep -Fx "position fen $1" mock.log
        run -1 grep -vE '^(uci|isready|ucinewgame|setoption name [A-Za-z]+ value [0-9]+|go( [a-z]+ [a-h0-9]+)+)$' \
            <(grep -vFx "position fen $1" mock.log)
        rm mock.log
    }
    jq -nc --arg fen "$start" '{fen: ($fen | gsub(" "; "\n")), position_id: "\nquit", move: "e2e4"}' >in
    capped sf-label --stockfish "$mock" --jobs 1 in >out
    told_only_ours "$start"
    capped gen-move --player "uci:$mock" --jobs 1 in >out
    told_only_ours "$start"

    refuses "bad fen" sf-label --stockfish "$mock" < <(jq -c '.fen += "\nquit"' in)
    refuses "move is neither null nor a UCI move" score-sf --stockfish "$mock" < <(jq -c '.move += "\nquit"' in)
    printf '[FEN "%s moves e2e4"]\n*\n' "$start" >book.pgn
    printf '%s\n' '{"moves_uci":["e2e4\nquit"]}' >book.jsonl
    refuses "book.pgn:1: bad FEN tag" elo-play --player random --opponent "uci:$mock" --openings book.pgn
    refuses "book.jsonl:1: moves_uci" elo-play --player random --opponent "uci:$mock" --openings book.jsonl
    run -1 grep -E '^(quit|position|go)' mock.log
}

@test "the soft limit on open files is raised for many engines" {
    printf '#!/bin/sh\nulimit -Sn >limit\nexec "%s"\n' "$mock" >engine
    chmod +x engine
    ulimit -Sn 40
    starts 1 | "$bin/sf-label" --stockfish ./engine --jobs 32 >out
    (($(<limit) >= 3 * 32))
}
