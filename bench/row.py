"""A row of the benchmarks: the same work done by us and by a peer, in turns."""

import statistics
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any


@dataclass
class Row:
    work: str
    command: str  # ours, as a user would type it
    peer: str
    target: float  # the least ratio that we ask of ourselves
    amount: float  # of work in a round,
    unit: str  # and what it counts
    seconds: list[float]  # in each round
    peer_seconds: list[float]
    flops: float | None = None  # that a round needs, where arithmetic is the limit,
    bytes_read: float | None = None  # or where memory is
    peak_gib: float | None = None
    most_gib: float | None = None  # the target for that
    facts: dict[str, Any] = field(default_factory=dict)

    @property
    def ratios(self) -> list[float]:
        return [theirs / own for theirs, own in zip(self.peer_seconds, self.seconds, strict=True)]

    @property
    def ratio(self) -> float:
        return statistics.median(self.ratios)


def take_turns(rounds: int, *sides: Callable[[], float]) -> list[list[float]]:
    """Each side's seconds in each round. They alternate, so that all meet the same changes in the machine."""
    return [list(side) for side in zip(*([side() for side in sides] for _ in range(rounds)), strict=True)]
