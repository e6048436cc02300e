# shellcheck shell=bash disable=SC2034,SC2154
# Loaded after common by the tests that need a hub.
first=1111111111111111111111111111111111111111

# Serves the folder `served` as mock_hub.py describes, and points the programs at it.
serve_hub() {
    mkdir -p served
    python3 "$root/tests/support/mock_hub.py" served 3>&- &
    hub_pid=$!
    eventually test -s served/address
    unset HF_HUB_OFFLINE TRANSFORMERS_OFFLINE HF_TOKEN HUGGING_FACE_HUB_TOKEN HF_TOKEN_PATH HUGGINGFACE_HUB_CACHE
    HF_ENDPOINT=$(cat served/address)/
    export HF_ENDPOINT HF_HOME=$PWD/home HOME=$PWD no_proxy=127.0.0.1
}

teardown() {
    [[ -z ${hub_pid:-} ]] || kill "$hub_pid"
}
