#!/usr/bin/env bash
# Phase 5: train on hard labels, and score the base and every checkpoint on validation.
source "$(dirname "$0")/lib/phases/run.sh"

labelled_data
profile phase5
train_adapter hard
step pick pick "$here/data.jsonl" "$here/hard"
accept hard pick
