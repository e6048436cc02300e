#!/usr/bin/env bash
# Phase 3: memorise a few positions, without sequence packing.
source "$(dirname "$0")/lib/phases/run.sh"

profile phase3
step examples label "$here/positions.jsonl" train
memorise unpacked
accept unpacked{,-answers}
