"""The folds of a fit, which serve its cross-validation and its jackknife."""

import numbers
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from statdr.base.checks import whole
from statdr.base.types import Positions
from statdr.design import Rows
from statdr.sampling.folds import partitions


@dataclass(frozen=True, eq=False)
class Segments:
    """Folds that were given, or random ones that are drawn on first use."""

    n: int
    count: int
    repeats: int
    entropy: int
    given: list[Positions] | None = None

    @classmethod
    def read(
        cls, segments: Any, repeats: int, loo: bool, rows: Rows, rng: np.random.Generator
    ) -> "Segments":
        """Check the user's arguments."""
        n, entropy = len(rows), int(rng.integers(2**63))
        if loo:
            return cls(
                n, n, whole("With leave-one-out, repeats", repeats, 1, 1), entropy, [np.arange(n)]
            )
        if isinstance(segments, numbers.Number | str):
            return cls(
                n, min(n, whole("segments", segments, 2)), whole("repeats", repeats), entropy
            )
        given = partitions(
            segments, n, repeats=repeats, rng=rng, kept=(rows.positions, len(rows.source))
        )
        return cls(n, int(given[0].max()) + 1, len(given), entropy, given)

    @cached_property
    def partitions(self) -> list[Positions]:
        """Each row's fold, in each repeat."""
        rng = np.random.default_rng(self.entropy)
        return self.given or partitions(self.count, self.n, repeats=self.repeats, rng=rng)

    @property
    def largest(self) -> int:
        """The most rows in a fold."""
        if self.given is None:
            return -(-self.n // self.count)
        return max(int(np.bincount(partition).max()) for partition in self.given)

    def describe(self) -> str:
        """Say what the folds are."""
        kind = "leave-one-out" if self.count == self.n else "given" if self.given else "random"
        repeated = f", repeated {self.repeats} times" if self.repeats > 1 else ""
        return f"{self.count:,} {kind} segments{repeated}"
