#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2016
load ../support/common
load ../support/engine

board=$fixtures/model-v1/board
mate='6k1/5ppp/8/8/8/8/8/R3K3 w Q - 0 1'

# tell OPTIONS LINE...: sends the lines to uci-bot, and waits for it to exit.
tell() {
    read -ra options <<<"$1"
    printf '%s\n' "${@:2}" | "$bin/uci-bot" "${options[@]}" >out
}
moves() { sed -n 's/^bestmove //p' out | paste -sd ' '; }

# open OPTION...: starts uci-bot in the background; `send` writes to its stdin.
open() {
    mkfifo feed
    "$bin/uci-bot" "$@" <feed >out 3>&- &
    pid=$!
    exec {writer}>feed
}
send() { printf '%s\n' "$@" >&"$writer"; }

# settled COUNT: waits until uci-bot has read all that was sent, and has given COUNT moves.
settled() {
    send isready
    eventually has_lines $((++pings)) readyok out
    [[ $(grep -c bestmove out) == "$1" ]]
}

client() {
    needs_python_chess
    "$python_chess" "$root/tests/support/uci_client.py" "$bin/uci-bot" "$@" >games
}

@test "under python-chess, a model plays whole games with gen-move's moves" {
    client --model "$board" --jobs 1
    jq -c '.turns[]' games | "$bin/gen-move" --model "$board" --selection legal-rerank --jobs 1 >out
    holds out 'length > 20 and all(.move == .sent and .said == null)'
}

@test "under python-chess, an illegal answer becomes a legal move, and says so" {
    client --model "$board" --selection greedy --jobs 1
    jq -c '.turns[]' games | "$bin/gen-move" --model "$board" --jobs 1 >out
    holds out 'any(.legal | not) and
        all(.raw_output as $raw | if .legal then .move == .sent else .said | contains("random move") and contains($raw) end)'
}

@test "under python-chess, Stockfish beats a random mover with both colours" {
    client --player stockfish:depth=4,option.Hash=1
    holds games 'map(.won) == [true, true]'
}

@test "in elo-play, uci-bot plays the same moves as the player that it wraps" {
    printf '#!/bin/sh\nexec "%s" --player material --seed 2026\n' "$bin/uci-bot" >bot
    chmod +x bot
    for player in material uci:./bot,movetime=60000; do
        "$bin/elo-play" --player $player --opponent random --games 2 --jobs 1 | jq -c .moves >"${player:0:3}"
    done
    cmp mat uci
}

@test "positions are read however they are spaced, and a bad one gets no move" {
    tell '--player material' $'\xef\xbb\xbf'"position fen $mate"$'\r' go '' $' position\tfen  '"${mate% 0 1}" $'go\r' \
        'position startpos moves f2f3 e7e5 g2g4' 'go depth 3' "position fen $mate moves a1a8" go \
        'position startpos moves e2e5' go 'position fen 8/8/8/8/8/8/8/8 w - -' go 'position e2e4' go \
        "position fen $mate moves e1a1 g8h8" go 'setoption name Colour value red' 'setoption name move overhead value -1' fly
    [[ $(moves) == 'a1a8 a1a8 d8h4 (none) (none) (none) (none) d1d8' ]]
    grep "stdin:10: position: move 1: 'e2e5' is illegal" out
    grep 'stdin:12: position: .*king' out
    grep 'stdin:14: position: expected startpos' out
    grep "stdin:18: setoption: there is no option 'Colour'" out
    grep 'stdin:19: setoption: .*-1' out
    grep 'stdin:20: fly: no such command' out
}

@test "searchmoves restricts any player, and a model takes the likeliest of them" {
    tell '--player material' "position fen $mate" 'go searchmoves e1e2 a1a1 wtime 90000'
    [[ $(moves) == e1e2 ]]
    "$bin/gen-move" --model "$board" --scores <<<"{\"fen\":\"$mate\"}" | jq -r '.scores | sort_by(-.logprob)[].move' >ranked
    tell "--model $board" "position fen $mate" "go searchmoves $(tail -n +4 ranked | tac | xargs)"
    same <(moves) <(sed -n 4p ranked)
}

@test "an engine's score is passed on, and it gets the deadline as its clock" {
    tell '--player stockfish:depth=3' "position fen $mate" go
    grep -x 'info score mate 1 pv a1a8' out
    tell "--player uci:$mock,clock=5" 'setoption name Move Overhead value 1000' 'go wtime 81000 btime 5 winc 2000' \
        'go wtime 81000 movestogo 2' 'go wtime 81000 movestogo 1' 'go wtime 81000 movetime 15000' go
    grep -x 'info score cp 30 pv e2e4' out
    [[ $(sed -n 's/^go wtime \([0-9]*\).*/\1/p' mock.log | xargs) == '21000 40000 72000 14000 5000' ]]
}

@test "while a player is stuck, isready, stop, the clock and quit all still work" {
    MOCK_FAULT=stall open --player "uci:$mock"
    send go
    eventually has_lines 1 '^go' mock.log
    settled 0
    send stop stop
    settled 1
    send 'go wtime 200 btime 9000000'
    eventually has_lines 2 bestmove out
    send 'go movetime 50'
    eventually has_lines 3 bestmove out
    send go quit
    wait "$pid"
    [[ $(grep -c 'random move: the player was still thinking' out) == 4 ]]
    eventually no_mock_runs
}

@test "an answer is held under infinite and ponder" {
    open --player "uci:$mock"
    send 'go ponder wtime 600000'
    eventually has_lines 1 '^go' mock.log
    settled 0
    send ponderhit
    eventually has_lines 1 'bestmove e2e4' out
    send 'go infinite movetime 0'
    settled 1
    send stop
    settled 2
    exec {writer}>&-
    wait "$pid"
}

@test "a broken engine gets a random move, and a name with a newline stays on one line" {
    MOCK_FAULT=crash tell "--player uci:$mock" go
    grep 'random move: .*signal 9' out
    [[ $(moves) == [a-h][12][a-h][34] ]]
    "$bin/uci-bot" --player $'random:name=a\nbestmove e2e4' <<<uci >out
    grep -x 'id name chesspipe a?bestmove e2e4' out
    fails_with 2 'a human cannot' "$bin/uci-bot" --player human
}

scores() { sed -n 's/^info score \([a-z]* [-0-9]*\).*/\1/p' out | paste -sd ,; }

@test "every bestmove has a score before it: material, unless the player has its own" {
    tell '--player material' "position fen $mate" go "position fen $mate moves a1a8" go \
        'position fen 7k/8/8/8/8/8/6q1/R6K w - - 0 1' go 'position fen 7k/8/8/8/8/8/r7/K7 w - - 0 1' go \
        'position fen 7k/8/8/8/8/8/1r6/K6q w - - 0 1' go "position fen $mate moves a1a8 a1a1" go
    [[ $(scores) == 'mate 1,mate 0,cp 500,cp 0,cp -900,cp 0' ]]
    [[ $(grep -B1 ^bestmove out | grep -c '^info score') == 6 ]]
    tell "--model $board" 'position startpos moves d2d4' 'go wtime 60000 btime 60000'
    [[ $(scores) == 'cp 0' ]]
    MOCK_FAULT=stall tell "--player uci:$mock" 'position startpos moves e2e4 d7d5 e4d5 g8f6' 'go movetime 1'
    grep 'random move' out
    [[ $(scores) == 'cp 100' ]]
}

@test "a castling right that the board contradicts is dropped, and the others stay" {
    stale='1r2k2r/8/8/8/8/8/7R/R3K3 w KQkq - 0 9'
    tell '--player random' "position fen $stale" 'go searchmoves e1c1' "position fen $stale moves e1c1" 'go searchmoves e8g8' \
        "position fen $stale moves e1g1" go
    [[ $(moves) == 'e1c1 e8g8 (none)' ]]
}

@test "the corpus's go gets a score, and its stale castling rights a move" {
    needs_corpus
    "$bin/uci-bot" <"$corpus/cases/uci-go.txt" >out
    tail -n 2 out | xargs | grep -Ex 'info .*score cp -?[0-9]+ .*pv (....).* bestmove \1'
    tail -n +2 "$corpus/cases/stale-castling.tsv" >cases
    awk -F'\t' '{ print "position fen " $1 "\ngo searchmoves " $2 }' cases | "$bin/uci-bot" >out
    [[ $(moves) == "$(cut -f2 cases | xargs)" ]]
}

@test "each process picks a seed and prints it, unless one is given" {
    { printf 'position startpos moves %s3\ngo\n' {a2a,b2b,c2c,d2d,e2e,f2f,g2g,h2h,g1f,g1h,b1a,b1c}; } >in
    for player in '--player random' "--model $board --temperature 100"; do
        read -ra options <<<"$player"
        "$bin/uci-bot" "${options[@]}" <in >first 2>err
        "$bin/uci-bot" "${options[@]}" <in >second
        run -1 cmp first second
        "$bin/uci-bot" "${options[@]}" --seed "$(sed -n 's/^uci-bot: drew --seed //p' err)" <in | cmp - first
    done
}

@test "with an empty clock, the deadline comes from the increment" {
    tell "--player uci:$mock,clock=5" 'go wtime 0 btime 0 winc 20010 binc 0' 'go wtime 1 winc 20010' 'go wtime 0 movetime 9010'
    [[ $(sed -n 's/^go wtime \([0-9]*\).*/\1/p' mock.log | xargs) == '10000 10000 9000' ]]
    run -1 grep 'random move' out
}

@test "an option that the player would ignore is refused" {
    for option in --selection=greedy --context=fen --device=cpu --jobs=2 --prompt=absent --stockfish=absent; do
        fails_with 2 "${option%=*} does not apply" "$bin/uci-bot" --player random "$option" </dev/null
    done
    for option in --max-attempts=2 --max-new-tokens=9 --engine-timeout=1; do
        fails_with 2 "${option%=*} does not apply" "$bin/uci-bot" --model "$board" "$option" </dev/null
    done
    tell "--model $board --selection retry --max-attempts 2 --max-new-tokens 9 --jobs 1" go
    [[ $(moves) == ???? ]]
}

# ---- The built-in model, which searches

# last FIELD: prints that field of the info line before each bestmove.
last() { grep -B1 ^bestmove out | sed -n "s/^info.* $1 \([-0-9]*\).*/\1/p" | xargs; }

@test "a search obeys go nodes and go depth, and --nodes caps both" {
    tell '' 'position startpos moves e2e4' 'go nodes 100' 'go depth 4' 'go depth 9 nodes 20' 'go nodes 0' go
    [[ $(last nodes) == '100 8 20 1 800' && $(last depth) == '7 4 5 1 10' ]]
    grep -m1 -Ex 'info depth 7 seldepth [0-9]+ score cp -?[0-9]+ nodes 100 nps [0-9]+ time [0-9]+ pv( [a-h1-8]{4}){3,}' out
    tell '--nodes 30' 'go nodes 100' 'go nodes 9' go 'go movetime 60000'
    [[ $(last nodes) == '30 9 30 30' ]]
    fails_with 1 'it has no value head' "$bin/uci-bot" --model "$board" --nodes 30 </dev/null
}

@test "a search does not depend on earlier searches or on Threads, and a temperature turns it off" {
    tell '' 'go nodes 150' 'position startpos moves d2d4' 'go nodes 50' 'position startpos' 'go nodes 150'
    grep -B1 ^bestmove out | sed -n 's/ nps.* pv//p' | sed 2d >seen
    tell '--jobs 3' 'setoption name Threads value 3' 'go nodes 150'
    grep -B1 ^bestmove out | sed -n 's/ nps.* pv//p' >>seen
    [[ $(uniq -c seen) == *' 3 info depth 8 '* ]]
    tell '--temperature 0.01' 'go nodes 150'
    grep -Ex 'info score cp -?[0-9]+ pv ....' out
}

@test "an infinite search reports until it is stopped, and is never answered at random" {
    open
    send 'go infinite'
    eventually has_lines 1 ' depth 8 ' out
    settled 0
    send stop 'go infinite' stop 'go wtime 0 btime 0' 'go movetime 0' 'go infinite'
    exec {writer}>&-
    wait "$pid"
    [[ $(grep -c '^bestmove [a-h]' out) == 5 ]]
    run -1 grep 'random move' out
}

# fastchess's compliance check asks for the same.
@test "a search answers with a score when it is given a tenth of a second, or only one side's clock" {
    tell '' uci isready ucinewgame "position fen $mate" isready 'go wtime 100' 'position startpos moves e2e4' 'go btime 100' \
        'go wtime 100 winc 100 btime 100 binc 100' 'go btime 100 binc 100 wtime 100 winc 100' \
        ucinewgame 'position startpos' 'go wtime 100 btime 100'
    [[ $(grep -cE '^(id (name|author) .+|uciok|readyok)$' out) == 5 && $(moves) == 'a1a8 '????' '????' '????' '???? ]]
    [[ $(last 'score [a-z]*' | wc -w) == 5 ]]
}

@test "a search ponders on the reply that it names, and keeps to searchmoves" {
    open
    send 'setoption name Ponder value true' 'go nodes 50' 'go ponder wtime 1000 btime 1000'
    eventually has_lines 1 ' depth 10 ' out
    settled 1
    send ponderhit "position fen $mate" 'go nodes 50 searchmoves a1a2 a1a3'
    eventually has_lines 3 bestmove out
    grep -E '^bestmove [a-h][12][a-h][34] ponder [a-h][78][a-h][56]$' out
    tail -n 1 out | grep '^bestmove a1a[23]'
    send quit
}

@test "a search scores mates for both sides, and gives their lines" {
    tell '' 'position fen r2qkb1r/pp2nppp/3p4/2pNN1B1/2BnP3/3P4/PPP2PPP/R2bK2R w KQkq - 1 1' go \
        'position fen r2qkb1r/pp2nppp/3p1N2/2p1N1B1/2BnP3/3P4/PPP2PPP/R2bK2R b KQkq - 2 1' go
    [[ $(last 'score mate') == '2 -1' ]]
    grep 'mate 2 .* pv d5f6 g7f6 c4f7$' out
}

@test "a search takes a third repetition when it is lost, but repeats no blunder for a second" {
    cycle='b1c1 g8h8 c1b1'
    tell '' "position fen 6k1/8/8/8/8/8/8/KQ6 w - - 0 1 moves $cycle h8g8 $cycle" 'go nodes 200' \
        'position startpos moves e2e4 e7e5 g1f3 d8h4 f3g1 h4d8 g1f3' 'go nodes 400'
    [[ $(moves) == h8g8\ * && $(moves) != *d8h4 && $(last 'score cp') == 0\ * ]]
}

@test "a search that is winning repeats no position, and knows the fifty-move rule" {
    start='position fen 6k1/8/8/8/8/8/8/KR6 w - - 0 1'
    tell '' "$start" 'go nodes 100'
    best=$(moves)
    tell '' "$start moves $best g8h8 ${best:2}${best::2} h8g8" 'go nodes 100' \
        'position fen 6k1/8/8/8/8/8/7P/KQ6 w - - 99 80' 'go nodes 200' 'position fen 6k1/8/8/8/8/8/8/KQ6 w - - 99 80' 'go nodes 200'
    [[ $(moves) == ????\ h2h[34]\ * && $(moves) != $best* && $(last 'score cp') == [1-9]*\ [1-9]*\ 0 ]]
}

@test "UCI_Elo limits the search, and only the built-in model offers it" {
    tell '' uci 'setoption name UCI_LimitStrength value true' 'go movetime 60000'
    read -r low high < <(sed -n 's/^option name UCI_Elo .* min \(.*\) max /\1 /p' out)
    [[ $(last nodes) == 1 ]]
    tell '' "setoption name uci_elo value $((high - 150))" 'go nodes 900' 'setoption name UCI_LimitStrength value true' \
        'go nodes 900' "setoption name UCI_Elo value $high" 'go nodes 900' "setoption name UCI_Elo value $((low - 1))"
    read -r unlimited middle top <<<"$(last nodes)"
    ((unlimited == 900 && 1 < middle && middle < top && top < 900))
    grep 'info string .*UCI_Elo' out
    tell "--model $fixtures/model-v2/valued" uci 'setoption name UCI_LimitStrength value true' 'go nodes 5'
    run -1 grep '^option name UCI_Elo' out
    grep "there is no option 'UCI_LimitStrength'" out
    [[ $(last nodes) == 5 ]]
}

@test "under python-chess, the search beats a random mover with both colours" {
    client --nodes 40
    holds games 'map(.won) == [true, true] and all(.turns[].said == null)'
}
