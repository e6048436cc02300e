#!/usr/bin/env bash
# Phase 1: score the model, a random player and Stockfish on a few positions.
source "$(dirname "$0")/lib/phases/run.sh"

profile phase1
step few label "$here/positions.jsonl" validation
step greedy answer "$here/few.jsonl" --model "$model"
step rerank answer "$here/few.jsonl" --model "$model" --selection legal-rerank
step random answer "$here/few.jsonl" --player random
step stockfish answer "$here/few.jsonl" --player stockfish
accept greedy rerank random stockfish
