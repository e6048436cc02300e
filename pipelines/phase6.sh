#!/usr/bin/env bash
# Phase 6: train by multi-PV distillation with the dense loss, and compare with phase 5.
source "$(dirname "$0")/lib/phases/run.sh"

labelled_data
step validation label "$here/positions.jsonl" validation
profile phase5
train_adapter hard
profile phase5 phase6
train_adapter dense ${DENSE_STEPS:+--max-steps "$DENSE_STEPS"}

# A run that DENSE_STEPS shortened cannot be compared fairly with phase 5's. Use the wide run instead, which learns
# the same as a full dense run, apart from rounding.
policy=dense
if [[ -n ${DENSE_STEPS:-} ]]; then
    wide_run
    policy=wide
fi
for selection in greedy legal-rerank; do
    ask=(answer "$here/validation.jsonl" --selection "$selection")
    step "hard-$selection" "${ask[@]}" --player model,name=hard --adapter "$here/hard/final"
    step "policy-$selection" "${ask[@]}" --player model,name=policy --adapter "$here/$policy/final"
    versus "$selection" "hard-$selection" "policy-$selection"
done
accept hard dense ${DENSE_STEPS:+wide} {hard,policy}-{greedy,legal-rerank}
