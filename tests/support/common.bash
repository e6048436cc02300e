# shellcheck shell=bash disable=SC2034
# Loaded by every bats file. Each test runs in an empty folder of its own, with no network, shared cache or card.
bats_require_minimum_version 1.5.0

checkout=$(cd "$BATS_TEST_DIRNAME/../.." && pwd)
fixtures=$checkout/tests/fixtures
root=${CHESSPIPE_SANITIZED:-$checkout}
bin=$root/bin

# For a file or a test that needs the programs as users get them, even when the others run sanitized.
unsanitized() {
    root=$checkout bin=$checkout/bin
}

setup() {
    cd "$BATS_TEST_TMPDIR" || return
    set -o pipefail
    export CUDA_VISIBLE_DEVICES=-1
    export HF_HUB_CACHE=$BATS_TEST_TMPDIR/hub HF_HUB_OFFLINE=1 XDG_CACHE_HOME=$BATS_TEST_TMPDIR/cache
}

needs_corpus() {
    corpus=${CHESSPIPE_CORPUS:-}
    [[ -n $corpus ]] || skip "CHESSPIPE_CORPUS is not set"
}

needs_python_chess() {
    python_chess=$checkout/build/venv-chess/bin/python
    [[ -x $python_chess ]] || skip "python-chess is not installed: tools/setup.sh chess"
}

# holds FILE FILTER: the jq filter is true of the array of the file's records.
holds() {
    jq -se "$2" "$1" >/dev/null || {
        echo "not true of $1: $2"
        head -c 2000 "$1"
        return 1
    }
}

# eventually COMMAND...: it succeeds within half a minute.
eventually() {
    for _ in {1..1500}; do
        "$@" 2>/dev/null && return
        sleep 0.02
    done
    "$@"
}

# fails_with STATUS TEXT COMMAND...: the command ends with that status, and its stderr has that text.
# $output and $lines are left without the failure record, which failures.bats tests.
# shellcheck disable=SC2154
fails_with() {
    run --separate-stderr "${@:3}"
    output=$(grep -v '^{"failure_version":' <<<"$output" || true)
    mapfile -t lines < <(printf %s "$output")
    [[ $status == "$1" && $stderr == *"$2"* ]] || {
        echo "status $status, stderr: $stderr"
        return 1
    }
}

browse() {
    command -v chromium >/dev/null || skip "chromium is not installed"
    timeout 60 python3 "$root/tests/support/browser.py" "$@"
}
