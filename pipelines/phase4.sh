#!/usr/bin/env bash
# Phase 4: repeat phase 3 with naive packing, and then with isolated packing.
source "$(dirname "$0")/lib/phases/run.sh"

profile phase3
step examples label "$here/positions.jsonl" train
memorise unpacked
profile phase3 phase4
memorise naive --packing naive
memorise isolated
accept {unpacked,naive,isolated}{,-answers}
