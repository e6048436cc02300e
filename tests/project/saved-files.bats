#!/usr/bin/env bats
# Files as editors and spreadsheets save them give the same result as a clean file, or a message with the cause.
# shellcheck disable=SC2154,SC2016
load ../support/common

csv=$fixtures/puzzle-data/puzzles.csv
start="rnbqkbnr/pppppppp/8/8/8/8/PPPPPPPP/RNBQKBNR w KQkq -"
nbsp=$'\xc2\xa0'

# saves FILE COMMAND...: the command's output is the same whatever the file's line endings and spacing.
saves() {
    "${@:2}" <"$1" >clean
    [[ -s clean ]]
    sed 's/$/\r/' "$1" | "${@:2}" | cmp - clean
    sed '1s/^/\xef\xbb\xbf\n/; s/$/\n /' "$1" | "${@:2}" | cmp - clean
    head -c -1 "$1" | "${@:2}" | cmp - clean
    [[ $1 == *.jsonl ]] || tr '\n' '\r' <"$1" | "${@:2}" | cmp - clean
}

options() { "$bin/split" --config /dev/stdin --minimum-train 0 --manifest m.json /dev/null && jq -c .options m.json; }
openings() {
    "$bin/elo-play" --player random --opponent random --games 4 --max-plies 9 --openings - | jq -c '{opening_id, fen, moves}'
}

@test "line ends, a byte-order mark and blank lines change no reader's result" {
    saves "$csv" "$bin/puzzle-read"
    saves "$fixtures/puzzle-data/puzzles.txt" "$bin/puzzle-read"
    saves "$fixtures/chess/rated.pgn" "$bin/pgn-sample" --all
    saves "$fixtures/chess/chessmaxx.jsonl" "$bin/split"
    printf '%s\n' '# mine' "$start id \"a\";" "${start/ w / b } id \"b\";" >book
    saves book openings
    head -2 "$root/data/openings.jsonl" >book
    saves book openings
    printf '%s\n' '# mine' '[split]' 'seed = 3' >profile
    saves profile options
}

@test "puzzles may have a title, any separator and no-break spaces" {
    jq -c .record "$fixtures/puzzle-data/expected.jsonl" >want
    { printf '%s\n' 'My "best", 1/2/2026' 'sep=;' ';;;' && tr , ';' <"$csv"; } | "$bin/puzzle-read" 2>err | cmp - want
    grep "stdin: what is above line 4 is taken for a title" err
    tr , '|' <"$csv" | "$bin/puzzle-read" | cmp - want
    sed "s/[ ,]/&$nbsp/g; 1s/PuzzleId/Puzzle-ID/" "$csv" | "$bin/puzzle-read" | cmp - want
    sed 's/endgame fork/endgame\tfork/; s/,992,/,9.92E+02,/' "$csv" | "$bin/puzzle-read" | cmp - want
    sed '1i Mates' "$fixtures/puzzle-data/puzzles.txt" | "$bin/puzzle-read" >out
    jq -c .fen out | same - <(jq -c .fen want)

    sed '1s/FEN/Position/' "$csv" >unknown
    fails_with 1 "unknown:1: neither a header" "$bin/puzzle-read" unknown
    "$bin/puzzle-read" --skip-bad unknown 2>err | cmp - want
    grep "read 16 puzzles, wrote 28, skipped 1" err
    fails_with 1 "stdin:3: Rating is 'x'" "$bin/puzzle-read" < <(sed 's/,2964,/,x,/; s/$/\r/' "$csv")
}

@test "a PGN tag is recognised in any case and spacing, and not by its first word" {
    "$bin/pgn-sample" --all "$fixtures/chess/rated.pgn" >want
    holds want '.[0] | .white_rating == 1500 and .time_control == "180+2"'
    for change in 's/^\[\w*/\L&/' "s/^\[\w*/&$nbsp/" 's/^\(\[\w*\) /\1\xa0/' 's/^\[/[\t/' 's/Elo / Elo: /' \
        '/^\[White /a [White Team "x"]' 's/^1\. /1.\xa0/'; do
        sed "$change" "$fixtures/chess/rated.pgn" | "$bin/pgn-sample" --all | cmp - want
    done
    "$bin/pgn-sample" --all >out <<<'[fen "4k3/8/8/8/8/8/4P3/4K3 w - - 0 1"] 1. e4 *'
    holds out 'map(.fen) == ["4k3/8/8/8/8/8/4P3/4K3 w - - 0 1"]'
}

@test "a lone CR ends a line of PGN, for messages and for where games end" {
    printf '[Event "a"]\r\r1. e4 {oops\r\r[event "b"]\r\r1. d4 {fine} *\r\r[Event "c"]\r\r1. e5 *\r' >in
    "$bin/pgn-sample" --all in >out 2>err
    holds out 'map(.played) == ["d2d4"]'
    grep "in:3: a comment has no closing" err
    grep "in:11: move 1: 'e5' is illegal" err
    fails_with 1 "stdin:1: is this one opening or several" openings < <(printf '1. e4\r1... e5\r')
}

@test "an eval whose comma may be a decimal one is left out, and named" {
    "$bin/pgn-sample" --all >out 2>err <<<'1. e4 {[%eval 0,35]} e5 {[%eval 0.35,20]} 2. Nf3 {[%eval #2,20]} Nc6 *'
    holds out 'map(.white_eval_cp) == [null, null, 35, 99998]'
    grep -F "stdin:1: the game has [%eval 0,35]" err
}

@test "EPD's opcodes may have any case and spacing, and a title is named" {
    for operation in 'ID "B20";' $'id\t "B20"' 'bm e4; id B20;' "id$nbsp\"B20\""; do
        holds <(openings <<<"${start// /$nbsp} $operation") 'map(.opening_id) | unique == ["B20"]'
    done
    fails_with 1 "stdin:1: EPD has no moves" openings <<<"$start Moves e2e4"
    fails_with 1 "stdin:1: move 1: 'Mine' is not a move; openings can have no title" openings <<<$'Mine\n'"$start"
}

@test "JSONL names a lone CR, a pasted FEN and a field in another case" {
    printf '{"fen":"%s"\r,"n":1}\r\r\n' "$start" | "$bin/split" --validation-fraction 0 >out
    holds out 'map(.n) == [1]'
    fails_with 1 "stdin:1: not valid JSON: a line ends with a lone CR" "$bin/split" < <(tr '\n' '\r' <"$fixtures/chess/chessmaxx.jsonl")
    fails_with 1 "stdin:1: bad fen: byte 52 is not ASCII" "$bin/split" <<<"{\"fen\":\"${start/-/–}\"}"
    printf '\n{"fen":"%s","FEN":1,"Split":"test"}\n' "$start" >in
    "$bin/perturb" --flip "$fixtures/chess/chessmaxx.jsonl" in >/dev/null 2>err
    [[ $(grep "is not read" err) == "perturb: in:2: the field 'Split' is not read; did you mean 'split'?" ]]
    fails_with 1 "in:2: write the field 'split' in lower case" "$bin/split" in
    fails_with 0 "stdin:1: the field 'FEN' is not read" openings <<<"{\"FEN\":\"$start\",\"moves_uci\":[]}"
}

@test "a profile's keys may have any case, and its numbers and flags may have quotes and comments" {
    printf '%s\n' '[Split]' 'SEED = "3" # mine' "Test-Fraction$nbsp=${nbsp}0.25" $'skip-bad: \'yes\'\t#x' | options >out 2>err
    holds out '.[0] | .seed == 3 and .["test-fraction"] == 0.25 and .["skip-bad"]'
    run -1 grep "is taken literally" err
    fails_with 2 ":2: seed takes a whole number" options <<<$'[split]\nseed = 3#4'
    fails_with 2 ":3: 'Seed' is also given as 'seed'" options <<<$'[split]\nseed = 3\nSeed = 4'
    fails_with 2 "seed 5.000 is ambiguous: write 5 or 5000" options <<<$'[split]\nseed = 5.000'
    fails_with 2 "save it as UTF-8" options < <(printf '[split]\nseed = 3\n' | iconv -t UTF-16BE)
}

@test "text in a profile keeps its quotes and #, and a note says so" {
    for name in '"m"' 'run #2'; do
        printf '[split]\nmanifest = %s ; mine\n' "$name" >profile
        fails_with 0 "profile: manifest is taken literally as \`$name\`" "$bin/split" --config profile --minimum-train 0 /dev/null
        [[ -f $name ]]
    done
}

@test "a mistyped option, key or section suggests the right one" {
    for slip in SEED:seed confg:config hlep:help minimum_train:minimum-train validation:validation-fraction; do
        fails_with 2 "unknown option '${slip%:*}'; did you mean '${slip#*:}'?" "$bin/split" "--${slip%:*}" 1
    done
    fails_with 2 "unknown option 'colour' (see" "$bin/split" --colour
    fails_with 2 "did you mean 'learning-rate'?" "$bin/lora-train" --rate 1
    fails_with 2 ":2: unknown option 'test fraction'; did you mean 'test-fraction'?" options <<<$'[split]\nTest Fraction = 1'
    fails_with 2 "no program has that name; did you mean 'sf-label'?" options <<<$'[SF_Label]\nnodes = 1'
}

@test "programs and pipelines read and print numbers alike in a locale with a decimal comma" {
    [[ -f /usr/share/i18n/locales/de_DE ]] || skip "the locales package is not installed"
    localedef -i de_DE -f ISO-8859-1 ./de_DE
    german() { env LOCPATH="$PWD" LC_ALL=de_DE "$@"; }
    [[ $(german printf %.1f 2) == 2,0 ]]
    german "$bin/split" --test-fraction 0.25 --minimum-train 0 --manifest m.json /dev/null
    grep -F '"test-fraction":0.25,' m.json
    german "$bin/report" --format text "$fixtures/report/steps.jsonl" | grep -F "4.250 before training"
    run -0 german bash -c 'source "$1"; printf "%.2f\n" 10.5 9.25 | sort -n | awk "{ printf \"%s \", 2 * \$1 }"' - \
        "$root/pipelines/lib/common.sh"
    [[ $output == "18.5 21 " ]]
    touch a.pgn B.pgn
    [[ $(german bash -c 'source "$1"; echo ?.pgn' - "$root/pipelines/lib/common.sh") == "a.pgn B.pgn" ]]
}

@test "merged profiles are sorted, keep the last file's values of a key, and name a bad line" {
    printf '%s\n' '[elo-play]' 'seed = 1' 'opponent = random' 'opponent = material' '[split]' 'seed = 3' >base.ini
    printf '%s\n' '; mine' '[elo-play]' 'opponent: rung:5 ; weak' 'games=2' 'opponent = rung:0' >mine.ini
    "$bin/private/merge-profiles" "report elo-play" base.ini mine.ini >out
    printf '%s\n' '[report]' '[elo-play]' 'games = 2' 'opponent = rung:5' 'opponent = rung:0' 'seed = 1' | same - out
    echo seed >>mine.ini
    fails_with 2 "mine.ini:6: neither [section] nor key = value" "$bin/private/merge-profiles" split base.ini mine.ini
    fails_with 2 "gone.ini: No such file" "$bin/private/merge-profiles" split gone.ini
}

@test "pipelines take profiles and splits in any case, and with lone CRs" {
    printf '[split]\nseed = 1\n' >base.ini
    printf '[Split]\rSEED = 2\rtest-fraction = 0.5\r' >mine.ini
    [[ $("$bin/private/merge-profiles" split base.ini mine.ini) == $'[split]\nseed = 2\ntest-fraction = 0.5' ]]
    printf '{"split":"%s"}\n' Test train VALIDATION | bash -c 'source "$1"; not_held_out' - "$root/pipelines/lib/common.sh" >out
    holds out '. == [{split: "train"}]'
}
