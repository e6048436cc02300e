#!/usr/bin/env bash
# usage: run.sh SECONDS PARSER...    Fuzzes each parser, and fails on any finding. `make fuzz` builds the harnesses.
set -euo pipefail
cd "$(dirname "$0")/../.."
seconds=$1 status=0
declare -A longest=([fen]=256 [san]=512 [tokenizer]=8192)

for parser in "${@:2}"; do
    work=build/fuzz/work/$parser
    mkdir -p "$work/corpus"
    tests/fuzz/seeds.sh "$parser" "$work/seeds"
    # libFuzzer's report goes to the log. The parsers' own messages are discarded.
    if "build/fuzz/$parser" -max_total_time="$seconds" -max_len="${longest[$parser]:-4096}" -timeout=10 \
        -rss_limit_mb=2048 -detect_leaks=1 -close_fd_mask=2 -dict="tests/fuzz/$parser.dict" \
        -artifact_prefix="$work/" "$work/corpus" "$work/seeds" >"$work/log" 2>&1; then
        awk -v parser="$parser" '$2 == "DONE" { edges = $4 }
            /^Done/ { printf "%s: clean; %s runs in %s s, %s edges\n", parser, $2, $5, edges }' "$work/log"
    else
        grep -E '^SUMMARY|^Test unit| in fuzz ' "$work/log" || true
        echo "$parser: FAILED; see $work/log, and give build/fuzz/$parser the input that it names"
        status=1
    fi
done
exit $status
