"""The folds of a fit, which serve its cross-validation and its jackknife."""

import numbers
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statdr.base.caching import cached_property
from statdr.base.checks import whole
from statdr.base.types import Positions
from statdr.design import Rows
from statdr.sampling.folds import partitions
from statdr.sampling.long import RUN, LongPartition


@dataclass(frozen=True, eq=False)
class Segments:
    """Folds that were given, or random ones that are drawn on first use."""

    n: int
    count: int
    repeats: int
    entropy: int
    strata: Positions | None = None
    given: list[Positions] | None = None
    lazy: bool = False

    @classmethod
    def read(
        cls,
        segments: Any,
        repeats: int,
        *,
        loo: bool,
        n: int,
        rng: np.random.Generator,
        strata: Positions | None,
        rows: Rows | None = None,
    ) -> "Segments":
        """Check the user's arguments. Given positions may count all of the table of `rows`."""
        entropy = int(rng.integers(2**63))
        if loo:
            whole("With leave-one-out, repeats", repeats, 1, 1)
            return cls(n, n, 1, entropy, None, [np.arange(n)])
        if isinstance(segments, numbers.Number | str):
            count = min(n, whole("segments", segments, 2))
            lazy = not (rows is None or isinstance(rows, Rows))
            return cls(n, count, whole("repeats", repeats), entropy, strata, lazy=lazy)
        kept = (rows.positions, len(rows.source)) if isinstance(rows, Rows) else None
        given = partitions(segments, n, repeats=repeats, rng=rng, strata=strata, kept=kept)
        return cls(n, int(given[0].max()) + 1, len(given), entropy, None, given)

    @cached_property
    def partitions(self) -> list[Positions]:
        """Each row's fold, in each repeat."""
        if self.given is None and self.strata is None and self.n > RUN >= self.count:
            drawn: list[Any] = [
                LongPartition(self.n, self.count, (self.entropy, i)) for i in range(self.repeats)
            ]
            return drawn if self.lazy else [partition[:] for partition in drawn]
        rng = np.random.default_rng(self.entropy)
        return self.given or partitions(
            self.count, self.n, repeats=self.repeats, rng=rng, strata=self.strata
        )

    @property
    def unstratified(self) -> "Segments":
        """Folds for the jackknife. Equal class shares would hide the intercept's variance."""
        return self if self.strata is None else replace(self, strata=None)

    @property
    def largest(self) -> int:
        """The most rows in a fold."""
        if self.given is None:
            return -(-self.n // self.count)
        return max(int(np.bincount(partition).max()) for partition in self.given)

    def describe(self) -> str:
        """Say what the folds are."""
        kind = "given" if self.given else "random" if self.strata is None else "stratified random"
        kind = "leave-one-out" if self.count == self.n else kind
        repeated = f", repeated {self.repeats} times" if self.repeats > 1 else ""
        return f"{self.count:,} {kind} segments{repeated}"
