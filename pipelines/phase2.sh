#!/usr/bin/env bash
# Phase 2: untrained models, on every position but the test split's.
source "$(dirname "$0")/lib/phases/run.sh"

labelled_data
step random answer "$here/data.jsonl" --player random
profile phase2
for i in "${!models[@]}"; do
    step "model-$i" answer "$here/data.jsonl" --model "${models[i]}"
    names+=("model-$i")
done
accept "${names[@]}" random
