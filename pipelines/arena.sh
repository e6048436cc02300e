#!/usr/bin/env bash
# usage: [CONFIG=FILE] [RUN=DIR] arena.sh
# Play an arena's games, rate the players and build the site. A rerun plays only new games.
source "$(dirname "$0")/lib/common.sh"
config=${CONFIG:-${bin%/bin}/configs/arena.ini} run=${RUN:-runs/arena}

# If one player's API fails, the site is still built from the finished games, and the script fails afterwards.
status=0
play_games() {
    with arena-play --journal "$run/journal.jsonl" --pgn "$run/games.pgn" | sed '/^{"failure_version":/d' || status=$?
    [[ -s /dev/stdout ]] || die "there are no games"
}

lock_run
[[ -f $run/journal.jsonl ]] || refuse_existing {games,leaderboard}.jsonl
write_atomically "$run/games.jsonl" play_games
write_atomically "$run/leaderboard.jsonl" with rate "$run/games.jsonl"
with arena-site --out "$run/site" --cache "$run/analysis.db" "$run/games.jsonl"
with rate --format text "$run/games.jsonl"
((status == 0)) || die "arena-play failed, so these are only the games that it finished"
