# shellcheck shell=bash disable=SC2154
# Loaded after common by the tests of tokenizers and prompts.

# model_folder STYLE FOLDER: makes a model folder with one of the small tokenizers, a config and no weights.
model_folder() {
    mkdir -p "$2"
    cp "$fixtures/tokenizers/$1/tokenizer.json" "$2"
    jq -n '{model_type: "llama", vocab_size: 600, hidden_size: 8, intermediate_size: 8, num_hidden_layers: 1,
            num_attention_heads: 2, rms_norm_eps: 1e-5, rope_theta: 10000, eos_token_id: 0}' >"$2/config.json"
}

# edit FILE FILTER: passes a JSON file through jq.
edit() {
    jq "$2" "$1" >"$1.new"
    mv "$1.new" "$1"
}
