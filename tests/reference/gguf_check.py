"""usage: gguf_check.py LLAMA_SERVER FILE.gguf <ANSWERS

Asks llama.cpp's server each prompt of ANSWERS, which gen-move --scores wrote under the selection greedy, and
counts the answers that equal ours. The server runs on a Unix socket, with an F32 KV cache.
"""

import json
import subprocess
import sys
import tempfile

import chess


def curl(socket, path, *options):
    command = ["curl", "-sf", "--unix-socket", socket, *options, f"http://localhost/{path}"]
    return json.loads(subprocess.run(command, check=True, capture_output=True).stdout)


def ask(socket, prompt, tokens):
    request = {
        "prompt": prompt,
        "n_predict": tokens,
        "temperature": 0,
        "repeat_penalty": 1,
        "cache_prompt": False,
    }
    return curl(socket, "completion", "--json", json.dumps(request))["content"]


def our_answer(record):
    """The text of the tokens that we generated, or None for a piece token that is no legal move."""
    if not record["prompt"].endswith("<|move|>"):
        return record["raw_output"]
    return next((s["answer"] for s in record["scores"] if s["move"] == record["move"]), None)


def is_equal(record, answer):
    ours = our_answer(record)
    if ours is not None or record["move"] is None:
        return answer == ours
    move = chess.Move.from_uci(record["move"])
    flip = 0 if " w " in record["fen"] else 56
    return "-".join(chess.square_name(s ^ flip) for s in (move.from_square, move.to_square)) in answer


with tempfile.TemporaryDirectory() as folder:
    socket, records = f"{folder}/server.sock", [json.loads(line) for line in sys.stdin]
    options = ["-ctk", "f32", "-ctv", "f32", "-fa", "off", "-np", "1", "--log-disable"]
    with subprocess.Popen([sys.argv[1], "-m", sys.argv[2], "--host", socket, *options]) as server:
        try:
            curl(socket, "health", "--retry", "60", "--retry-all-errors", "--retry-delay", "1")
            equal = sum(is_equal(r, ask(socket, r["prompt"], r["output_tokens"])) for r in records)
        finally:
            server.terminate()
print(f"{equal} of {len(records)} answers are equal")
sys.exit(not records or equal < 0.98 * len(records))
