#!/usr/bin/env bash
# Phase 8: play whole games with the checkpoint that phase 7 picks.
source "$(dirname "$0")/lib/phases/run.sh"

best_checkpoint
profile phase8
games best greedy fen
games best legal-rerank fen
accept best-{greedy,legal-rerank}-fen
