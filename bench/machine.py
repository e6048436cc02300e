"""The machine's peak speed, from bench/machine.c, and the FLOP count of a model, for "share of peak"."""

import json
from typing import Any

from harness import ROOT, Bench, Server


class Machine(Server):
    def __init__(self) -> None:
        super().__init__([ROOT / "build/bench/machine"])
        self.facts: dict[str, Any] = self.read()
        self.precision: str = self.facts["precision"]  # the faster precision, which is the default

    def seconds_at_peak(self, flops: float, precision: str | None = None, bytes_read: float = 0) -> float:
        """This work's time at peak speed, measured on each call since a shared machine's speed varies."""
        arithmetic = flops * min(self.ask(f"peak {precision or self.precision}") for _ in range(3))
        return float(arithmetic + (bytes_read and bytes_read * self.ask("read"))) / 1e9


class Weights:
    """Counts the weights of the model's matrices. Each weight costs two FLOPs for each row (token).

    Only the large matrix products are counted, and not attention or adapters.
    """

    def __init__(self, bench: Bench) -> None:
        c = json.loads((bench.model / "config.json").read_text())
        qkv = c["hidden_size"] * c["head_dim"] * (c["num_attention_heads"] + 2 * c["num_key_value_heads"])
        rest = c["hidden_size"] * (c["head_dim"] * c["num_attention_heads"] + 3 * c["intermediate_size"])
        self.vocabulary: int = c["vocab_size"]
        self.for_all: int = c["num_hidden_layers"] * (qkv + rest) - rest
        # Everything after the last layer's attention is computed only for the rows that need logits.
        self.for_targets: int = rest + self.vocabulary * c["hidden_size"]

    def flops(self, rows: float, head_rows: float) -> float:
        """`rows` pass through the layers, and `head_rows` of them go on to the output head."""
        return 2 * (rows * self.for_all + head_rows * self.for_targets)
