#!/usr/bin/env bash
# usage: [MODEL=NAME] [PGN=FILE] [TEACHER=MODEL] [CONFIG=FILE] [RUN=DIR] demo.sh
# Run a whole experiment in about five minutes, with a small model and the included games.
source "$(dirname "$0")/lib/common.sh"
root=${bin%/bin} run=${RUN:-runs/demo}

"$root/pipelines/experiment.sh" "${CONFIG:-$root/configs/demo.ini}" "${MODEL:-HuggingFaceTB/SmolLM2-135M}" \
    "${PGN:-$root/data/demo.pgn}" "$run"
echo
echo "The fine-tuned model plays White against a random mover, always choosing its likeliest legal move:"
game=$(mktemp -d)
config=/dev/null with elo-play --adapter "$run/final" --selection legal-rerank --opponent random --games 1 \
    --pgn "$game/game.pgn" >/dev/null 2>"$game/log" || { cat "$game/log" >&2 && exit 1; }
grep -v '^\[' "$game/game.pgn"
rm -r "$game"
echo "To play it yourself: $bin/elo-play --adapter $run/final --selection legal-rerank --opponent human"
echo "The report: $(realpath -- "$run/report.html")"
