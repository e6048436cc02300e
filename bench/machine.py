"""The machine's limits, as bench/machine.c measures them, and how near a model's work comes to them."""

import json
from typing import Any

from harness import ROOT, Bench, Server


class Machine(Server):
    def __init__(self) -> None:
        super().__init__([ROOT / "build/bench/machine"])
        self.facts: dict[str, Any] = self.read()
        self.precision: str = self.facts["precision"]  # the faster, and so the default

    def least_seconds(self, flops: float, precision: str | None = None, bytes_read: float = 0) -> float:
        """Measured anew for each call, since a shared machine's speed wanders."""
        arithmetic = flops * min(self.ask(f"peak {precision or self.precision}") for _ in range(3))
        return float(arithmetic + (bytes_read and bytes_read * self.ask("read"))) / 1e9


class Weights:
    """How many the model's matrices have. A row costs two operations for each that it meets."""

    def __init__(self, bench: Bench) -> None:
        c = json.loads((bench.model / "config.json").read_text())
        qkv = c["hidden_size"] * c["head_dim"] * (c["num_attention_heads"] + 2 * c["num_key_value_heads"])
        rest = c["hidden_size"] * (c["head_dim"] * c["num_attention_heads"] + 3 * c["intermediate_size"])
        self.vocabulary: int = c["vocab_size"]
        self.for_all: int = c["num_hidden_layers"] * (qkv + rest) - rest
        self.for_targets: int = (
            rest + self.vocabulary * c["hidden_size"]
        )  # all that follows the last attention

    def flops(self, rows: float, head_rows: float) -> float:
        """Attention and adapters are not counted."""
        return 2 * (rows * self.for_all + head_rows * self.for_targets)
