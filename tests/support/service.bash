# shellcheck shell=bash disable=SC2034,SC2154
# Loaded after common by the tests that need a model behind an API.

# serve STEP...: starts a new mock_service.py with these steps. Sets $api to a player that uses it and retries at once.
serve() {
    teardown
    rm -f address requests.jsonl
    python3 "$root/tests/support/mock_service.py" "$@" 3>&- &
    service_pid=$!
    eventually test -s address
    api="api:acme/one,url=$(cat address),wait=0"
}

teardown() {
    [[ -z ${service_pid:-} ]] || kill "$service_pid"
    service_pid=
}
