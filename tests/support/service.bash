# shellcheck shell=bash disable=SC2034,SC2154
# Loaded after common by the tests that need a model behind an API.

# serve STEP...: starts mock_service.py afresh. $api is then a player that it serves, and that does not wait to retry.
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
