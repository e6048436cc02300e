#!/usr/bin/env bats
# pipelines/ladder.sh, on real records and a real manifest. The test sets the results, since a rung's games are random.
# shellcheck disable=SC2016,SC2154
load ../support/common

@test "the ladder chains its rungs' scores into ratings, and refuses a score of zero" {
    mkdir bin
    cp -r "$root/pipelines" .
    echo '{"ladder_version":1,"engine":"Another","rung":5,"rating":7}' >known
    export CHESSPIPE_LADDER=known GAMES=4
    cat >bin/elo-play <<EOF
#!/bin/sh
[ -e games ] || "$bin/elo-play" "\$@" --max-plies 9 --jobs 1 >games
echo "\$2 \$4" >>pairings
sed "\$WON s|1/2-1/2|1-0|; 1~2 s|1/2-1/2|0-1|; s|1/2-1/2|1-0|" games
EOF
    chmod +x bin/elo-play
    WON=1 pipelines/ladder.sh >all
    holds all '.[0].engine == "Another"'
    sed 1d all >out
    [[ $(sed -n '1p;$p' pairings | xargs) == "rung:5 rung:0 rung:100 rung:80" ]]
    # One win in four is 400 log10(3) = 190.85 below. Its margin is 1.96 * 400 / ln 10 / sqrt(4 * 0.25 * 0.75) = 393.2.
    holds out '.[-1].rating as $top | map([.rung, .rating - $top, .margin]) | length == 9 and $top > 1300 and
        .[0] == [100, -1527, 1112] and .[-3:] == [[10, -382, 556], [5, -191, 393], [0, 0, 0]]'
    WON=5 fails_with 5 "rung 5 has no finite rating" pipelines/ladder.sh
    [[ -z $output ]]
}
