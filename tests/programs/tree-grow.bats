#!/usr/bin/env bats
# shellcheck disable=SC2016,SC2154
load ../support/common
load ../support/engine

mates=$fixtures/tree/mates.jsonl

# Checks the trees on stdin against an independent PUCT search. If python-chess is installed, it also checks moves and endings.
replayed() {
    local python=$checkout/build/venv-chess/bin/python
    [[ -x $python ]] || python=python3
    "$python" "$root/tests/reference/puct.py"
}

# Makes the mock engine answer every search with the lines on stdin.
scripted() {
    cat >script
    export MOCK_REPLAY=script MOCK_OPTIONS="option name VerboseMoveStats type check default false
option name WeightsFile type string default <autodiscover>
option name UCI_ShowWDL type check default false
option name Hash type spin default 16 min 1 max 64
option name MultiPV type spin default 1 min 1 max 500"
}

@test "trees equal those of an independent search over the same values" {
    { head -n 4 "$positions" && head -n 4 "$mates" && echo '{"fen":"8/8/4k3/8/8/4K3/4P3/8 w - - 97 80"}'; } >in
    [[ $("$bin/tree-grow" --expansions 30 --unvisited zero in | replayed) == "9 trees agree" ]]
    [[ $("$bin/tree-grow" --expansions 30 --unvisited static --c-puct 2.5 in | replayed) == "9 trees agree" ]]
    [[ $("$bin/tree-grow" --expansions 30 --depth-limit 2 --c-puct 50 in | replayed) == "9 trees agree" ]]
    [[ $("$bin/tree-grow" --expansions 3 --children each in | replayed) == "9 trees agree" ]]
}

@test "a mating move is worth 1 to either colour, and a move into mate -1" {
    jq -c 'select(.moves == 1)' "$mates" >in
    holds in 'map(.fen | split(" ")[1]) | unique == ["b", "w"]'
    for children in parent each; do
        "$bin/tree-grow" --expansions 4 --children $children --unvisited static in >out
        holds out 'all(.first[0] as $mate | (.snapshots | all(.best == $mate and .q[0] == 1)) and
            (.halt_rewards | all(. == 1)) and .tree.win == 1 and .tree.terminal[0] == 1 and
            (.tree.expansions[0] | .wins[0] == 0 and .losses[0] == 1))'
    done
    printf '{"fen":"%s"}\n' "k7/2K5/8/8/8/8/8/1R6 b - - 0 1" "1r6/8/8/8/8/8/2k5/K7 w - - 0 1" | "$bin/tree-grow" --expansions 2 >out
    holds out 'length == 2 and all(.halt_rewards | all(. == -1))'
}

@test "the search finds classic short mates" {
    found='all(.snapshots[-1].best == .first[0] and .halt_rewards[-1] > 0.98)'
    "$bin/tree-grow" --unvisited static --children each --nodes 1000 --expansions 3 "$mates" >out
    holds out "length == 10 and $found"
    jq -c 'select(.moves == 1 or .name == "smothered" or .name == "Legal'"'"'s")' "$mates" | "$bin/tree-grow" --unvisited static >out
    holds out "length == 5 and $found"
}

@test "by default a move that was never searched does not look best in a lost position" {
    scripted <<'END'
info depth 1 multipv 1 score cp -50 wdl 0 700 300 nodes 20 pv d2d4
info depth 1 multipv 2 score cp -900 wdl 0 0 1000 nodes 20 pv g2g4
bestmove d2d4
END
    starts 1 | "$bin/tree-grow" --stockfish "$mock" --expansions 1 >out
    holds out '.[0].snapshots[0].q == [-0.3, -1]'
    unset MOCK_REPLAY MOCK_OPTIONS
    for item in "" ,unvisited=static; do starts 1 | "$bin/gen-move" --player "search:stockfish,expansions=1$item"; done >out
    holds out 'length == 2 and .[0].player_id == .[1].player_id'
}

@test "a journal that was started with --unvisited zero resumes without the option" {
    head -n 3 "$positions" >in
    "$bin/tree-grow" --expansions 4 --unvisited zero in >whole
    "$bin/tree-grow" --expansions 4 --unvisited zero --journal j --limit 1 in >first
    fails_with 1 'unvisited "zero", not "static"' "$bin/tree-grow" --expansions 4 --unvisited static --journal j in
    "$bin/tree-grow" --expansions 4 --journal j in | cmp - whole
}

@test "the output is the same for any --jobs, and a journal resumes" {
    head -n 6 "$positions" >in
    "$bin/tree-grow" --expansions 8 --jobs 1 in >one
    "$bin/tree-grow" --expansions 8 --jobs 3 in | cmp - one
    killed_midway in "$bin/tree-grow" --expansions 8 --jobs 1
    "$bin/tree-grow" --expansions 8 --journal j in | cmp - one
    fails_with 1 expansions "$bin/tree-grow" --expansions 9 --journal j in
}

@test "each MultiPV rank's last line gives a child, with a prior of 1 / rank and the WDL flipped" {
    scripted <<'END'
info depth 1 multipv 1 score cp 30 wdl 100 900 0 nodes 20 pv d2d4
info depth 1 multipv 2 score cp 20 wdl 50 900 50 nodes 20 pv e2e4
info depth 1 multipv 3 score cp 10 wdl 1 2 1 nodes 20 pv c2c4
info depth 1 multipv 4 score cp 10 wdl 0 1000 0 nodes 20 pv e2e5
info depth 2 multipv 1 score cp 35 wdl 300 600 100 nodes 1001 pv e2e4 e7e5
info depth 1 multipv 2 score cp 30 wdl 100 900 0 nodes 1001 pv d2d4
bestmove e2e4
END
    starts 1 | "$bin/tree-grow" --stockfish "$mock" --expansions 1 >out
    holds out '.[0].tree | .win == 0.3 and .loss == 0.1 and .expansions == [{node: 0, moves: "e2e4 d2d4 c2c4",
        priors: [0.54545, 0.27273, 0.18182], wins: [0.1, 0, 0.25], losses: [0.3, 0.1, 0.25]}]'
    grep -q "MultiPV value 32" mock.log
    grep -qx "go nodes 1000" mock.log
}

@test "lc0's move statistics are read with or without draws and visits, and with its castling notation" {
    scripted <<'END'
info depth 1 seldepth 2 time 4 nodes 2 score cp 11 pv e1g1
info string a2a3  (204 ) N:       0 (+ 0) (P:  5.00%) (WL:  -.-----) (D: -.---) (M:  -.-) (Q: -0.40000) (U: 0.1) (V:  -.----)
info string h2h3  (400 ) N:       0 (+ 0) (P:  7.50%) (WL:  0.00000) (D: 0.000) (M:  0.0) (Q: -0.20000) (U: 0.1) (V:  -.----)
info string a1d1  (2   ) N:       9 (+ 0) (P: 12.50%) (Q:  0.10000) (U: 0.1) (V:  0.0900)
info string e1h1  (103 ) N:      54 (+ 0) (P: 25.00%) (WL:  0.30000) (D: 0.500) (M: 90.0) (Q:  0.31000) (U: 0.1) (V:  0.2800)
info string node  (  20) N:      64 (+ 0) (P: 37.50%) (WL:  0.25000) (D: 0.550) (M: 91.0) (Q:  0.25000) (V:  0.2000)
bestmove e1g1
END
    echo '{"fen":"4k3/8/8/8/8/8/P6P/R3K2R w K - 0 1"}' |
        "$bin/tree-grow" --evaluator lc0 --lc0 "$mock" --weights net.pb --expansions 1 >out
    holds out '.[0].tree.expansions == [{node: 0, moves: "e1g1 a1d1 h2h3 a2a3", priors: [0.5, 0.25, 0.15, 0.1],
        wins: [0.1, 0.45, 0.6, 0.7], losses: [0.4, 0.55, 0.4, 0.3]}]'
    grep -qx "go nodes 64" mock.log
    grep -q "VerboseMoveStats value true" mock.log
    grep -q "WeightsFile value net.pb" mock.log
}

@test "with --children each, lc0 evaluates each child with a one-node search" {
    scripted <<'END'
info string e2e4  (322 ) N:       0 (+ 0) (P: 60.00%) (Q:  0.00000)
info string e7e5  (322 ) N:       0 (+ 0) (P: 60.00%) (Q:  0.00000)
info string node  (  20) N:       1 (+ 0) (P:  0.00%) (WL: -0.20000) (D: 0.600) (M: 91.0) (Q: -0.20000)
bestmove e2e4
END
    starts 1 | "$bin/tree-grow" --evaluator lc0 --lc0 "$mock" --children each --expansions 1 >out
    holds out '.[0].tree.expansions == [{node: 0, moves: "e2e4", priors: [1], wins: [0.1], losses: [0.3]}]'
    [[ $(grep -cx "go nodes 1" mock.log) == 2 ]]
}

@test "an engine that crashes is restarted, and one that gives no WDL is named in the error" {
    scripted <<<$'info depth 1 multipv 1 score cp 30 wdl 100 900 0 pv d2d4\nbestmove d2d4'
    starts 1 >in
    MOCK_FAULT=crash MOCK_WHEN=once "$bin/tree-grow" --stockfish "$mock" --expansions 1 in >out
    holds out '.[0].snapshots[0].best == "d2d4"'
    fails_with 1 "in:1: Mock 1 gave no legal move with win/draw/loss probabilities" "$bin/tree-grow" --stockfish "$mock" in
    unset MOCK_OPTIONS
    fails_with 1 "has no option UCI_ShowWDL" "$bin/tree-grow" --stockfish "$mock" in
    fails_with 1 "for the evaluator lc0" "$bin/tree-grow" --weights net.pb in
    [[ -x /usr/games/lc0 ]] || fails_with 1 "--lc0 ./FILE" env PATH=/nowhere "$bin/tree-grow" --evaluator lc0 in
    no_mock_runs
}

@test "the player makes the move of the snapshot at which its rule halts" {
    head -n 6 "$positions" >in
    "$bin/tree-grow" --expansions 12 --unvisited static in >trees
    for rule in now:1 fixed:5:5 never:12 left:4:9 fraction:0.5:7; do
        "$bin/gen-move" --player "search:stockfish,expansions=12,unvisited=static,stop=${rule%:*}" trees >out
        holds out "length == 6 and all(.expansions == ([${rule##*:}, (.snapshots | length)] | min) and .move == .snapshots[.expansions - 1].best)"
    done
    starts 200 | "$bin/gen-move" --player search:stockfish,stop=fixed:1.25 >out
    holds out 'map(.expansions) | unique == [1, 2] and (add / length - 1.25 | fabs) < 0.08'
    fails_with 1 "a rule is now, never" "$bin/gen-move" --player search:stockfish,stop=fixed in
    fails_with 2 "stockfish|lc0" "$bin/gen-move" --player search:crafty in
}

@test "as an engine, the player stops thinking in time, and keeps its best move" {
    printf 'position startpos moves e2e4 e7e5 d1h5 g7g6 h5g6\ngo movetime 1500\n' |
        "$bin/uci-bot" --player search:stockfish,unvisited=static,expansions=10000 >out
    grep -qx 'bestmove [fh]7g6' out
    run -1 grep -q random out
}

@test "games record each side's expansions, and report gives the mean per move" {
    "$bin/elo-play" --player search:stockfish,stop=fixed:3 --opponent search:stockfish,stop=now --games 2 --max-plies 25 >games
    holds games 'all(.[.color + "_expansions"] == (.attempts | map(.expansions) | add))'
    "$bin/report" games >out
    holds out '.[0].by_opponent[0] | .expansions_per_move == 3 and .opponent_expansions_per_move == 1'
}
