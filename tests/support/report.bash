# shellcheck shell=bash disable=SC2016,SC2154
# Loaded after common by the tests that read the output of report.

# page ARGUMENT...: the elements of the HTML report.
page() { "$bin/report" --format html "$@" | python3 "$root/tests/support/report_page.py"; }

# shows FILE TEXT...: the file contains each text, with runs of spaces counted as one.
shows() {
    local text
    for text in "${@:2}"; do
        [[ $(tr -s ' ' <"$1") == *"$text"* ]] || {
            echo "no '$text' in:" && cat "$1"
            return 1
        }
    done
}

# agrees GOT WANT LEAST [TOLERANCE]: WANT has more than LEAST values, and GOT has each of them at the same JSON path.
agrees() {
    jq -s --slurpfile want "$2" '. as $got | $want | paths(type != "object" and
        type != "array") as $path | {$path, want: getpath($path), got: ($got | getpath($path))}' "$1" >pairs
    holds pairs "length > $3"
    jq --argjson tolerance "${4:-1e-7}" 'select(.want != .got) | select([.want, .got | numbers] | length < 2 or
        (.[0] - .[1] | fabs) > $tolerance * (1 + (.[0] | fabs)))' pairs >wrong
    is_empty wrong
}
