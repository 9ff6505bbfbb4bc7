"""Random folds of more rows than should be held or sent: any stretch can be drawn alone."""

from dataclasses import dataclass

import numpy as np

from statdr.base.types import Positions
from statdr.sampling.folds import random_folds

RUN = 2**18


@dataclass(frozen=True)
class LongPartition:
    """Each row's fold, which depends only on the seed and the row's position.

    The rows are dealt evenly within runs of about `RUN`, each with its own random stream.
    """

    n: int
    folds: int
    seed: tuple[int, ...]

    def max(self) -> int:
        """Return the last fold's number."""
        return self.folds - 1

    def __getitem__(self, rows: slice) -> Positions:
        start, stop, _ = rows.indices(self.n)
        size = RUN - RUN % self.folds
        runs = [
            random_folds(
                min(size, self.n - at), self.folds, np.random.default_rng([*self.seed, at])
            )
            for at in range(start - start % size, stop, size)
        ]
        return np.concatenate([np.empty(0, np.int8), *runs])[start % size :][: stop - start]
