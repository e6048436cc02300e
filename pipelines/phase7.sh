#!/usr/bin/env bash
# Phase 7: the chunked loss against the dense one; then a checkpoint is chosen, and meets the test split.
source "$(dirname "$0")/lib/phases/run.sh"

labelled_data
profile phase5 phase6
learn dense ${DENSE_STEPS:+--max-steps "$DENSE_STEPS"}
profile phase5 phase6 phase7
learn chunked ${DENSE_STEPS:+--max-steps "$DENSE_STEPS"}
best_checkpoint
judge phase7_before_the_look
prompt_as_trained gen-move "$trained_with"
step test look "$here/positions.jsonl" --model "$model" --adapter "$here/pick/best" "${as_trained[@]}"
accept dense chunked wide test
