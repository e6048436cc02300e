"""A mock of bench/peer.py. It computes with chesspipe's CPU back end, and reports a fixed time for each job.

MOCK_SKEW adds an error to its gradient norm and its scores.
"""

import json
import math
import os
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
sys.path.append(str(ROOT / "tests/support"))
import tiny_model  # noqa: E402

SKEW = float(os.environ.get("MOCK_SKEW", 0))
job, *arguments = sys.argv[1:]
if job == "create":
    tiny_model.write("qwen3", arguments[1])
if job == "train":
    with tempfile.TemporaryDirectory() as out:
        command = [
            ROOT / "bin/lora-train",
            "--device",
            "cpu",
            "--adapter",
            arguments[2],
            "--out",
            out,
            arguments[3],
        ]
        record = json.loads(subprocess.run(command, check=True, capture_output=True).stdout)
    record["grad_norm"] *= 1 + SKEW
if job == "rerank":
    scores = [
        s["logprob"]
        for line in Path(arguments[3]).read_text().splitlines()
        for s in json.loads(line)["scores"]
    ]
    record = {"scores": [s + 100 * SKEW for s in scores], "chance": [-6 * math.log(4099)] * len(scores)}
if job in ("train", "rerank"):
    for _ in sys.stdin:
        print(json.dumps(record | {"seconds": 80, "memory_bytes": 2**30, "software": "mock"}), flush=True)
