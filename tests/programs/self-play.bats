#!/usr/bin/env bats
# shellcheck disable=SC2154,SC2016
load ../support/common

# Writes ./fool, an engine that plays the fool's mate, and scores a position 100 times its level plus the ply.
# It logs its level and depth, and dies at ply $DIES_AT of level 20.
fool() {
    cat >fool <<'END'
#!/usr/bin/env bash
line=(f2f3 e7e5 g2g4 d8h4)
while read -ra words; do
    case ${words[*]} in
    uci) printf '%s\n' 'id name Fool' 'option name Threads type spin default 1 min 1 max 1' \
        'option name Hash type spin default 16 min 1 max 99' \
        'option name Skill Level type spin default 20 min 0 max 20' uciok ;;
    isready) echo readyok ;;
    *'Skill Level'*) level=${words[-1]} ;;
    position*) ply=$((${#words[@]} > 8 ? ${#words[@]} - 9 : 0)) ;;
    go*)
        [[ $level/$ply != "20/${DIES_AT:-}" ]] || exit
        echo "$level ${words[*]}" >>searches
        echo "info depth 1 score cp $((100 * level + ply)) nodes 1 pv ${line[ply]}"$'\n'"bestmove ${line[ply]}"
        ;;
    esac
done
END
    chmod +x fool
}

scripted() {
    [[ -e fool ]] || fool
    "$bin/self-play" --stockfish ./fool --jobs 1 "$@"
}

@test "self-play keeps the winner's moves once, with the full-strength evaluation from White's side" {
    scripted --levels 3,18-19 --games 3 --manifest m.json --pgn games.pgn >out
    holds out 'map([.played, .ply, .result, .level, .opponent_level, .white_eval_cp]) ==
        [["e7e5", 1, "0-1", 3, 20, -2001], ["d8h4", 3, "0-1", 3, 20, -2003]]'
    holds m.json '.[0] | .read == 9 and .repeats == 16 and
        .levels == [{level: (3, 18, 19), wins: 1, draws: 0, losses: 2}]'
    [[ $(sed -n 's/^\[White "Fool level \(.*\)"\]/\1/p' games.pgn | xargs) == "20 3 20 20 18 20 20 19 20" ]]
    [[ $(sort -nu searches | xargs) == "3 go depth 4 18 go depth 15 19 go depth 15 20 go depth 15" ]]
}

@test "a stored journal gives the pairs that python-chess keeps, with no search" {
    cp "$fixtures/play/self-play-1.journal" j
    scripted --depth 5 --hash 1 --levels 8 --games 4 --journal j --manifest m.json |
        jq -r '"\(.game_id) \(.fen) \(.played)"' | same - "$fixtures/play/self-play-1.pairs"
    holds m.json '.[0] | .games_played == 0 and .repeats > 0 and
        .levels == [{level: 8, wins: 2, draws: 1, losses: 1}]'
    [[ ! -e searches ]]
}

@test "self-play resumes and extends a journal, for the same engine and depth only" {
    scripted --levels 0-1 --games 3 --pgn want.pgn >want
    scripted --levels 1 --games 2 --journal j >/dev/null
    DIES_AT=3 fails_with 1 "Fool level 20: ./fool:" scripted --levels 0-1 --games 3 --journal j --pgn got.pgn
    [[ -z $output && ! -e got.pgn ]]
    scripted --levels 0-1 --games 3 --journal j --pgn got.pgn --manifest m.json --jobs 2 | cmp - want
    cmp got.pgn want.pgn
    holds m.json '.[0] | .games_from_journal == 2 and .games_played == 4'
    fails_with 1 "it was made with depth" scripted --journal j --depth 3
    fails_with 1 "j is also the file of --journal" scripted --journal j --pgn j
}

@test "Stockfish's games are those of the PGN, and can be split" {
    "$bin/self-play" --levels 0 --games 2 --depth 4 --hash 1 --jobs 1 --pgn games.pgn >out
    holds out 'length > 5 and all(.white_eval_cp | type == "number")'
    "$bin/pgn-sample" --all games.pgn | jq -c '[.fen, .played]' | sort >all
    jq -c '[.fen, .played]' out | is_subset - all
    "$bin/split" out >parts
}

@test "a bad list of levels is a usage error" {
    for levels in 21 5-3 0-21 -1 '1,' 1- 1..3 x; do
        fails_with 2 "--levels takes levels from 0 to 20" "$bin/self-play" --levels "$levels"
    done
}
