#!/usr/bin/env bats
# The nine phases at SIZE=smoke. They run once, through make; the other tests change a copy of that run.
# shellcheck disable=SC2154,SC2016
load ../support/common
unsanitized

setup_file() {
    export CUDA_VISIBLE_DEVICES=-1 HF_HUB_OFFLINE=1 first="$BATS_FILE_TMPDIR/first run"
    unset MAKEFLAGS MODEL PGN DEVICE BASELINES DENSE_STEPS GAMES LOOK_AGAIN
    make -C "$root" -o ready phases SIZE=smoke RUN="$first"
}

# A copy of the run, and of the smoke profiles.
copy() {
    cp -a "$first" run
    cp -r "$root/configs/smoke" size
    export RUN=run SIZE=size MODEL=$first/tiny-model
}

# change PROFILE PROGRAM SETTING...
change() { printf '%s\n' "[$2]" "${@:3}" >>"size/$1.ini"; }

phase() { "$root/pipelines/phase$1.sh"; }

# makes PHASE STEPS: the phase is accepted, and runs exactly these steps.
makes() {
    phase "$1" >out 2>log || { cat log && false; }
    diff <(echo "$2") <(sed -n 's/^== phase. \(.*\): in .*/\1/p' log | xargs)
}

# rejected PHASE CHECK: the phase is rejected, and only this check fails.
rejected() {
    fails_with 1 "not accepted" phase "$1"
    [ ! -e "run/phase$1/summary.json" ]
    holds "run/phase$1/rejected.json" ".[0] | .accepted == false and (.checks | map_values(select(not)) | keys) == [\"$2\"]"
}

@test "all nine are accepted, and their summaries hold the figures of their records" {
    cd "$first"
    cat phase?/summary.json >"$BATS_TEST_TMPDIR/all"
    holds "$BATS_TEST_TMPDIR/all" 'map(.phase) == [range(1; 10)] and (map(.positions_sha256) | unique | length) == 1 and
        all(.summary_version == 1 and .accepted and .device.name == "cpu" and (.checks | length > 1 and all))'
    holds phase1/positions.jsonl 'group_by(.split) | map([.[0].split, length]) == [["test", 4], ["train", 32], ["validation", 6]]'
    holds phase4/isolated-answers.jsonl 'length == 4 and all(.move == .teacher_moves[0].move)'
    holds phase7/summary.json ".[0].figures | .looks == 1 and .wide.micro_batch == 8 and .dense.micro_batch == 2 and
        .wide.validation_loss == $(jq -s last.validation_loss phase7/wide.jsonl) and
        (.test | map(\"\(.player) \(.selection) \(.positions)\")) ==
            [\"base greedy 4\", \"best greedy 4\", \"base legal-rerank 4\", \"best legal-rerank 4\"]"
    holds phase9/summary.json '.[0].figures | (.versus | length) == 8 and
        ([.[] | objects | select(.games == 4) | [.player, .selection, .context]] | unique | length) == 16'
    holds phase8/best-greedy-fen/elo-play.json \
        ".[0].adapter.sha256 == \"$(sha256sum <phase7/pick/best/adapter_model.safetensors | cut -c -64)\""
    [ "$(grep -l '</html>' phase?/report.html | wc -l)" = 9 ]
}

@test "summaries keep every field of version 1" {
    holds <(cat "$first"/phase?/summary.json) '
        def fields: map(del(.checks) | .phase as $phase | paths | [$phase] + map(strings)[:3]) | unique;
        ($old | fields) - fields == []' --slurpfile old "$fixtures/phases/summaries.jsonl"
}

@test "equal work is done once, and only the look stage evaluates on the test split" {
    cd "$first/stages"
    [ "$(printf '%s\n' * | grep -v '^answer\|^label' | cut -d - -f 1 | uniq -c | xargs)" = "1 look 2 pick 16 play 1 sample 7 train" ]
    [ "$(grep -rl --include '*.jsonl' '"split":"test"' . | cut -d - -f 1 | sort -u | xargs)" = "./look ./sample" ]
}

@test "a phase builds what it needs, and resumes from its checkpoint after kill -9" {
    copy
    rm -r run
    change phase3 lora-train "epochs = 200" "save-every = 5"
    setsid "$root/pipelines/phase3.sh" >/dev/null 2>&1 3>&- &
    saved() { compgen -G 'run/stages/train-*/checkpoints/step-*' >/dev/null; }
    eventually saved
    kill -9 -- "-$!"
    wait "$!" || true
    [ ! -e run/phase3/unpacked.jsonl ]
    makes 3 "unpacked unpacked-answers"
    holds run/phase3/unpacked/lora-train.json '.[0].training.resumed_after_step | . > 0 and . < 200'
    holds run/phase3/unpacked.jsonl 'map(.step) == [range(1; 201)]'
}

@test "a change redoes the stages that it reaches, and no others" {
    copy
    cp "$root/data/demo.pgn" games.pgn
    printf '\xef\xbb\xbf; the same, spelled otherwise\r\n[lora-train]\r\n  packing:isolated ; again\r\n' >size/phase4.ini
    change phases elo-play "seed = 1"
    PGN=games.pgn makes 4 positions
    change phase4 gen-move "batch-size = 2"
    makes 4 "naive-answers isolated-answers"
    change phase3 lora-train "epochs = 50"
    makes 3 "unpacked unpacked-answers"
    sed -i '$d' size/phase3.ini
    makes 3 ""
}

@test "a model or a prompt that changes under the same name is a changed input" {
    copy
    cp -r "$MODEL" other
    echo '{fen} ?' >prompt.txt
    change phase2 gen-move "prompt = prompt.txt"
    export BASELINES=other
    makes 2 "model-0 model-1"
    jq '.rope_theta = 5000' "$MODEL/config.json" >other/config.json
    makes 2 model-1
    echo '{fen} !' >prompt.txt
    makes 2 "model-0 model-1"
    holds run/phase2/summary.json '.[0].figures.players | map([.player, .positions])[1:] == [["other", 38], ["random", 38]]'
}

@test "a failure at the head of a pipe fails the phase, and leaves nothing that looks finished" {
    copy
    change phase1 gen-move "memory-limit = 1K"
    fails_with 1 "score-sf: stdin:1: gen-move failed here" phase 1
    [ "$(cd run/phase1 && echo *)" = "few few.jsonl positions positions.jsonl" ]
    same <(cd "$first" && ls stages/*/records.jsonl) <(cd run && ls stages/*/records.jsonl)
}

@test "repeating an evaluation is not a second use of the test split; a new one needs LOOK_AGAIN" {
    copy
    rm run/phase7/test/records.jsonl
    makes 7 test
    same <(jq .figures "$first/phase7/summary.json") <(jq .figures run/phase7/summary.json)

    change phase7-wide lora-train "seed = 1" "save-every = 100"
    fails_with 1 "LOOK_AGAIN=yes" phase 7
    [ ! -e run/phase7/summary.json ]
    [ "$(grep -rl --include records.jsonl '"split":"test".*"player"' run/stages | wc -l)" = 1 ]
    LOOK_AGAIN=yes makes 7 test
    holds run/phase7/summary.json '.[0].figures.looks == 2'
}

@test "a phase that fails a check is rejected, and does not use the test split" {
    copy
    change phase3 lora-train "epochs = 2"
    rejected 3 "every target is memorised"
    : >run/looks.txt
    change phase7 lora-train "weight-decay = 1e-6"
    rejected 7 "dense and chunked differ in the loss alone"
    [ ! -s run/looks.txt ]
}

@test "the checks read what was recorded" {
    copy
    tamper() { jq -c "$2" "$first/$1" >"run/$1"; }
    tamper phase4/naive-answers.jsonl '.move = null | .legal = false | .regret_cp = null | .move_score_cp = null'
    makes 4 ""
    holds run/phase4/summary.json '.[0].figures | (.naive | .speed_counts == false and .speedup == null) and .isolated.speedup > 0'
    tamper phase5/pick.jsonl 'select(.checkpoint_step != 4)'
    rejected 5 "the base was scored first, then every checkpoint"
    tamper phase6/hard-greedy/gen-move.json '.config_sha256 = "0"'
    rejected 6 "every report has the same profile"
    tamper phase7/chunked.jsonl '.memory_bytes *= 2'
    rejected 7 "peak memory falls"
    tamper phase8/best-greedy-fen/elo-play.json '.adapter = null'
    rejected 8 "the adapter that played is the chosen one"
}

@test "DENSE_STEPS shortens the dense and chunked runs, and GAMES sets the number of games" {
    copy
    DENSE_STEPS=3 makes 7 "dense chunked"
    holds run/phase7/summary.json '.[0].figures | [.dense, .chunked, .wide | .steps] == [3, 3, 8] and .looks == 1'
    DENSE_STEPS=3 makes 6 "policy-greedy policy-legal-rerank"
    holds run/phase6/summary.json '.[0].figures.policy_run == "wide"'
    GAMES=4 makes 8 "best-greedy-fen best-legal-rerank-fen"
    holds run/phase8/best-greedy-fen.jsonl 'length == 8'
}

@test "a slash after SIZE's folder does not begin another run folder" {
    copy
    mkdir runs && mv run runs/size
    RUN='' SIZE=size/ makes 1 ""
}

@test "a bad setting is named, and DEVICE reaches the programs" {
    copy
    SIZE=huge fails_with 1 "SIZE is full" phase 1
    PGN=none.pgn fails_with 1 "none.pgn is not a file" phase 1
    GAMES=0 fails_with 1 "GAMES is a whole number" phase 8
    LOOK_AGAIN=no fails_with 1 "LOOK_AGAIN can only be yes" phase 7
    rm run/phase1/greedy/records.jsonl
    DEVICE=cuda fails_with 1 "gen-move: " phase 1
    [[ ${stderr,,} == *cuda* ]]
    change phase1 gen-mov "limit = 1"
    fails_with 1 "size/phase1.ini:4:" phase 1
}

@test "the programs take every line of the full-size profiles" {
    for profile in "$root"/configs/{,small/}phase*.ini; do
        while read -r program; do
            fails_with 2 "--manifest is empty" "$bin/$program" --config "$profile" --manifest "" # checked after the profile is read
        done < <(sed -n 's/^\[\(.*\)\]$/\1/p' "$profile")
    done
}
