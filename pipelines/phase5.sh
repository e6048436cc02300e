#!/usr/bin/env bash
# Phase 5: hard labels on the training split, with the base and every checkpoint scored on validation.
source "$(dirname "$0")/lib/phases/run.sh"

labelled_data
profile phase5
learn hard
step pick pick "$here/data.jsonl" "$here/hard"
accept hard pick
