#!/usr/bin/env bash
# Phase 9: compare the base and the best checkpoint in games, for each selection and context.
source "$(dirname "$0")/lib/phases/run.sh"

best_checkpoint
for selection in greedy retry retry-with-legal-list legal-rerank; do
    if [[ $selection == retry* ]]; then profile phase8 phase9; else profile phase8; fi
    for context in fen fen-pgn; do
        games base "$selection" "$context"
        games best "$selection" "$context"
        versus "$selection-$context" {base,best}"-$selection-$context"
        names+=({base,best}"-$selection-$context")
    done
done
accept "${names[@]}"
