# shellcheck shell=bash disable=SC2034,SC2154
# Loaded after common by the tests of programs that run an engine.
mock=$root/tests/support/mock_engine.py
positions=$fixtures/engine/positions.jsonl

# starts COUNT [FIELDS]: prints records of the starting position, each with a different move number.
starts() {
    seq "$1" | jq -c '{fen: "rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq - 0 \(.)"} + {'"${2:-}"'}'
}

has_lines() {
    (($(grep -c "$2" "$3") >= $1))
}

# True if every mock engine has ended. Zombies count as ended, since a container may have nothing to reap orphans.
no_mock_runs() {
    local pid
    while read -r pid; do
        if grep -qs '^State:.[^Z]' "/proc/$pid/status"; then return 1; fi
    done <mock.pids
}

# killed_midway INPUT COMMAND...: feeds the command five records, and kills it when its journal j has four entries.
killed_midway() {
    mkfifo feed
    "${@:2}" --journal j <feed >/dev/null 3>&- &
    local pid=$! writer
    exec {writer}>feed
    head -n 5 "$1" >&"$writer"
    eventually has_lines 4 batch j
    kill -9 "$pid"
    wait "$pid" || true
    exec {writer}>&-
}
