#!/usr/bin/env bash
# Phase 6: the multi-PV policy with the dense loss, against phase 5's hard labels.
source "$(dirname "$0")/lib/phases/run.sh"

labelled_data
step validation label "$here/positions.jsonl" validation
profile phase5
learn hard
profile phase5 phase6
learn dense ${DENSE_STEPS:+--max-steps "$DENSE_STEPS"}

# A control that was cut short would be no match. The wide run learns the same, to rounding.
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
