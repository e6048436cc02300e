#!/usr/bin/env bash
# Phase 1: the harness on a few positions, with a player at each end of the scale beside the model.
source "$(dirname "$0")/lib/phases/run.sh"

profile phase1
step few label "$here/positions.jsonl" validation
step greedy answer "$here/few.jsonl" --model "$model"
step rerank answer "$here/few.jsonl" --model "$model" --selection legal-rerank
step random answer "$here/few.jsonl" --player random
step stockfish answer "$here/few.jsonl" --player stockfish
accept greedy rerank random stockfish
