#!/usr/bin/env bash
# Phase 2: score the untrained models on the training and validation splits.
source "$(dirname "$0")/lib/phases/run.sh"

labelled_data
step random answer "$here/data.jsonl" --player random
profile phase2
for i in "${!models[@]}"; do
    step "model-$i" answer "$here/data.jsonl" --model "${models[i]}"
    names+=("model-$i")
done
accept "${names[@]}" random
