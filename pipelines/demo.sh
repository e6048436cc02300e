#!/usr/bin/env bash
# usage: [MODEL=NAME] [PGN=FILE] [CONFIG=FILE] [RUN=DIR] demo.sh
# Run a whole experiment in about five minutes, with a small model and the included games.
source "$(dirname "$0")/lib/common.sh"
root=${bin%/bin} run=${RUN:-runs/demo}

"$root/pipelines/experiment.sh" "${CONFIG:-$root/configs/demo.ini}" "${MODEL:-HuggingFaceTB/SmolLM2-135M}" \
    "${PGN:-$root/data/demo.pgn}" "$run"
echo
echo "A run this short improves validation loss and parse rate, but hardly improves play. Check the intervals."
echo "The report: $(realpath -- "$run/report.html")"
