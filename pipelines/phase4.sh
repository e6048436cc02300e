#!/usr/bin/env bash
# Phase 4: phase 3's positions again, packed naively, then isolated.
source "$(dirname "$0")/lib/phases/run.sh"

profile phase3
step examples label "$here/positions.jsonl" train
memorise unpacked
profile phase3 phase4
memorise naive --packing naive
memorise isolated
accept {unpacked,naive,isolated}{,-answers}
