#!/usr/bin/env bash
# Phase 7: compare the chunked and dense losses, then pick a checkpoint and test it.
source "$(dirname "$0")/lib/phases/run.sh"

labelled_data
profile phase5 phase6
train_adapter dense ${DENSE_STEPS:+--max-steps "$DENSE_STEPS"}
profile phase5 phase6 phase7
train_adapter chunked ${DENSE_STEPS:+--max-steps "$DENSE_STEPS"}
best_checkpoint
run_checks phase7_before_test
prompt_as_trained gen-move "$trained_with"
step test look "$here/positions.jsonl" --model "$model" --adapter "$here/pick/best" "${as_trained[@]}"
accept dense chunked wide test
