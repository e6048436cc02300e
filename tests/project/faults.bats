#!/usr/bin/env bats
# A few fault points of `make faults`, and those at which a writer is most easily hurt.
# shellcheck disable=SC2154
load ../support/common
unsanitized

faults() { TMPDIR=$PWD python3 -B "$root/tests/faults/faults.py" --jobs 1 --quick "$@"; }

@test "every program survives a kill, a torn journal, a full disk, a second run and a bad engine" {
    local programs=("$bin"/*.c)
    programs=("${programs[@]##*/}")
    faults --moments 1 --faults kill,tear,full,twin,crash,garbage "${programs[@]%.c}"
}

@test "a kill leaves no temporary file for good, and no child of an engine's wrapper" {
    faults --moments 6 --faults kill --at 'writing|^write pipe' model-init sf-voc
}

@test "a site that is being replaced survives a kill and a second build" {
    faults --moments 10 --faults kill --at '^rename site/(\.building/)?api(/[^/]*)?$' arena-site
    faults --moments 1 --faults twin --at '^write site/' arena-site
}

@test "a pipeline keeps a second run out, and a kill does not disown a trained folder" {
    faults --moments 1 --faults twin --at '^sync run/journal' arena.sh
    faults --moments 3 --faults kill --at '^write run/' scratch.sh
}

@test "an engine that ends before it is spoken to is named" {
    for _ in {1..8}; do
        run -1 "$bin/doctor" --stockfish "$(type -P true)"
        [[ $output == *"not a working UCI engine"* ]]
    done
}
