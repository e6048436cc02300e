#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154 # jq's variables, and common.bash's
load ../support/common
load ../support/report

clocks=$fixtures/move-times/clocks.pgn

# game CONTROL CLOCK...: prints a game of knight moves with these clocks; - means no clock.
game() {
    local moves=(Nf3 Nf6 Ng1 Ng8) ply=0 clock
    printf '[Event "e"]\n[TimeControl "%s"]\n\n' "$1"
    for clock in "${@:2}"; do
        printf %s "${moves[ply++ % 4]}"
        if [[ $clock == - ]]; then echo; else echo " { [%clk $clock] }"; fi
    done
    printf '*\n\n'
}

@test "records equal python-chess's, and join pgn-sample's by game_id and ply" {
    "$bin/move-times" "$clocks" >out
    same <(jq -c 'del(.game_id)' out) <(jq -c . "$fixtures/move-times/clocks.jsonl")
    "$bin/pgn-sample" --all "$clocks" >all
    same <(jq -c 'select(.ply > 1) | [.game_id, .ply, .fen]' all | head -n 6) <(jq -c '[.game_id, .ply, .fen]' out)
}

@test "each exclusion is counted, on stderr and in the manifest" {
    {
        cat "$clocks"
        game 60+0 - - - -
        game 40/7200 60 60 59 59
        game 60+1 60 60 61.1 60
        game 60+0 60 60 59 - 58 57 56
        game 60+0 60 60 59 | sed 's/Ng1/--/'
    } >in.pgn
    "$bin/move-times" --manifest m in.pgn >out 2>err
    holds m '.[0] | .timed == {games: 4, moves: 9, premoves: 2} and .skipped == 5 and
        .excluded_games == {no_clocks: 1, no_time_control: 1, berserk: 1, rising_clock: 1, negative_time: 1} and
        .excluded_moves == {first_move: 8, null_move: 1, missing_clock: 2}'
    shows err '1 no_clocks, 1 no_time_control, 1 berserk, 1 rising_clock, 1 negative_time' \
        '8 first_move, 1 null_move, 2 missing_clock'
    holds out '.[6:] | map([.ply, .seconds, .opponent_clock, .player, .rating]) ==
        [[2, 1, 60, null, null], [4, 1, null, null, null], [6, 2, 57, null, null]]'
}

@test "berserk is half the base time, from 5 seconds below to 0.1 above, before the second move" {
    for clock in 84.9 85 90.1 90.2; do game 180+0 "$clock" 180 80; done >in.pgn
    game 180+0 180 180 90 >>in.pgn
    "$bin/move-times" in.pgn >out
    holds out 'map(.clock) == [84.9, 90.2, 180]'
}

@test "a malformed clock breaks its game, and the error has the file and line" {
    for clock in 0:00:59,9 -0:00:01 1e1 0:0:0:1 soon; do
        game 60+0 60 60 "$clock" >in.pgn
        fails_with 1 "in.pgn:6: move 2: [%clk $clock] is not a time" "$bin/move-times" --strict in.pgn
    done
    fails_with 0 'games skipped: 1 broken' "$bin/move-times" in.pgn "$clocks"
    "$bin/pgn-sample" --all --strict in.pgn >out
    holds out 'length == 3'
}

@test "an assumed time control replaces only a tag that is not base+increment" {
    { game '15 mins' 900 900 905 && game 60 60 60 58; } >in.pgn
    fails_with 0 --assume-time-control "$bin/move-times" in.pgn
    "$bin/move-times" --assume-time-control 900+10 in.pgn >out
    holds out 'map([.time_control, .seconds]) == [["900+10", 5], ["60", 2]]'
    fails_with 2 "'blitz' is not a clock" "$bin/move-times" --assume-time-control blitz in.pgn
}

@test "a sample depends only on its seed, and a smaller sample is its prefix" {
    for base in {100..130}; do game "$base" "$base" "$base" 99 98 97 96; done >in.pgn
    "$bin/move-times" --count 20 --jobs 1 in.pgn >draw
    holds draw 'unique | length == 20'
    "$bin/move-times" --count 20 --jobs 3 in.pgn in.pgn | cmp - draw
    "$bin/move-times" --count 3 in.pgn | same - <(head -n 3 draw)
    differ draw <("$bin/move-times" --count 20 --seed 1 in.pgn)
    same <("$bin/move-times" --count 999 in.pgn | sort) <("$bin/move-times" in.pgn | sort)
}

@test "real clocks, in seconds and in tenths, equal python-chess's" {
    needs_corpus
    needs_python_chess
    zstd -dc "$corpus/games/lichess-clocks.pgn.zst" | awk '/^\[Event/ { games++ } games <= 60' >lichess.pgn
    files=(lichess.pgn "$corpus"/pgn-wild/{chesscom-clocks,lichess-analysed-game,lichess-broadcast}.pgn)
    "$bin/move-times" "${files[@]}" | jq -c 'del(.game_id)' >out
    holds out 'length > 3000'
    "$python_chess" "$root/tests/reference/move_times.py" "${files[@]}" | jq -c . | same - out
}

@test "the pipeline measures a sample, counts each move once, and resumes" {
    printf '[move-times]\ncount = 5\n[sf-voc]\nminimum-ply = 0\n[tree-grow]\nlimit = 2\nexpansions = 4\n' >small.ini
    PGN=$clocks CONFIG=small.ini RUN=run "$root/pipelines/move-times.sh" >out
    holds run/stops.jsonl 'length == 2 and all(has("oracle_stop") and (has("tree") or has("snapshots") | not))'
    jq --argjson drawn "$(wc -l <run/drawn.jsonl)" '.moves == 6 and .repeated_moves == $drawn + 2 and
        (.pooled.predictors | map({(.name): .moves}) | add | [.ply, .voc, .oracle_stop]) == [4, $drawn, 2]' \
        run/report.jsonl | grep -x true
    rm run/stops.jsonl
    PGN=$clocks CONFIG=small.ini RUN=run "$root/pipelines/move-times.sh" 2>err | cmp - out
    shows err 'measured: done before' 'tree-grow: read 2 records'
    fails_with 1 'no move in' env PGN="$fixtures/chess/rated.pgn" RUN=other "$root/pipelines/move-times.sh"
}

@test "move-times refuses a seed without --count" {
    fails_with 2 "--seed does not apply without --count" "$bin/move-times" --seed 1 "$clocks"
}
