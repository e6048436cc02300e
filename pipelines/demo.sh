#!/usr/bin/env bash
# usage: [MODEL=NAME] [PGN=FILE] [CONFIG=FILE] [RUN=DIR] demo.sh
# The whole experiment in about five minutes, on a small model and the games that come with chesspipe.
source "$(dirname "$0")/lib/common.sh"
root=${bin%/bin} run=${RUN:-runs/demo}

"$root/pipelines/experiment.sh" "${CONFIG:-$root/configs/demo.ini}" "${MODEL:-HuggingFaceTB/SmolLM2-135M}" \
    "${PGN:-$root/data/demo.pgn}" "$run"
echo
echo "So short a run moves validation loss and parse rate, and chess hardly at all: mind the intervals."
echo "The report: $(realpath -- "$run/report.html")"
