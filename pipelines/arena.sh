#!/usr/bin/env bash
# usage: [CONFIG=FILE] [RUN=DIR] arena.sh
# Play an arena, rate it and build its site. A rerun plays only what is new.
source "$(dirname "$0")/lib/common.sh"
config=${CONFIG:-${bin%/bin}/configs/arena.ini} run=${RUN:-runs/arena}

# If one player's service fails, the games of the others still make a site.
status=0
played() {
    with arena-play --journal "$run/journal.jsonl" --pgn "$run/games.pgn" | sed '/^{"failure_version":/d' || status=$?
    [[ -s /dev/stdout ]] || die "there are no games"
}

claim
[[ -f $run/journal.jsonl ]] || refuse_foreign {games,leaderboard}.jsonl
whole "$run/games.jsonl" played
whole "$run/leaderboard.jsonl" with rate "$run/games.jsonl"
with arena-site --out "$run/site" --cache "$run/analysis.db" "$run/games.jsonl"
with rate --format text "$run/games.jsonl"
((status == 0)) || die "arena-play failed, so these are only the games that it finished"
