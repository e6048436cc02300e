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
    least_seconds: list[float] | None = None  # that the machine's measured peak allows, in each round
    least_share: float | None = None  # the target for that
    most_seconds: float | None = None
    peak_gib: float | None = None
    most_gib: float | None = None  # the target for that
    facts: dict[str, Any] = field(default_factory=dict)

    @property
    def ratios(self) -> list[float]:
        return [theirs / own for theirs, own in zip(self.peer_seconds, self.seconds, strict=True)]

    @property
    def ratio(self) -> float:
        return statistics.median(self.ratios)

    @property
    def share(self) -> float | None:
        if not self.least_seconds:
            return None
        return statistics.median(
            least / own for least, own in zip(self.least_seconds, self.seconds, strict=True)
        )

    @property
    def misses(self) -> list[str]:
        """Written so that a NaN misses."""
        targets = [(f"{self.target:g}x", self.ratio >= self.target)]
        if self.least_share and self.share is not None:
            targets.append((f"{self.least_share:.0%}", self.share >= self.least_share))
        if self.most_seconds:
            targets.append((f"{self.most_seconds:g} s", statistics.median(self.seconds) < self.most_seconds))
        if self.most_gib and self.peak_gib is not None:
            targets.append((f"{self.most_gib:g} GiB", self.peak_gib <= self.most_gib))
        return [name for name, met in targets if not met]


def take_turns(rounds: int, *sides: Callable[[], float]) -> list[list[float]]:
    """Each side's seconds in each round. They alternate, so that all meet the same changes in the machine."""
    return [list(side) for side in zip(*([side() for side in sides] for _ in range(rounds)), strict=True)]
