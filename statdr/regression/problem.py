"""A Gaussian regression on components: the full fit, and its refits without each fold."""

from dataclasses import dataclass, replace
from functools import cached_property, partial, reduce

import numpy as np

from statdr.base.progress import track
from statdr.base.types import Array, Positions
from statdr.design import Design
from statdr.design.response import numeric_response
from statdr.design.scaling import refuse_constant
from statdr.numerics.crossval import Folds, Tally, residual_sums, tally, with_intercept
from statdr.numerics.eigen import signs
from statdr.numerics.matrix import Matrix
from statdr.numerics.moments import Moments, Root, group_moments
from statdr.numerics.paths import Directions, Path, fit_path


@dataclass(frozen=True, eq=False)
class Problem:
    """What to fit: a design, whether to scale it, and how to choose its components."""

    design: Design
    scale: bool
    directions: Directions
    progress: bool

    @cached_property
    def y(self) -> Array:
        """The responses, less any offset."""
        y, offset = numeric_response(self.design), self.design.offset
        return y if offset is None else y - offset[:, None]

    @property
    def matrix(self) -> Matrix:
        """The predictors, then the responses."""
        return self.design.matrix.beside(self.y)

    def fit(self, moments: Moments, count: int) -> Path:
        """Fit up to `count` components to the moments of some rows."""
        return fit_path(
            moments, self.y.shape[1], count, scale=self.scale, directions=self.directions
        )

    def full_path(self, total: Moments) -> Path:
        """Fit all rows with every component that is more than rounding error, signs fixed."""
        path = self.fit(total, len(self.design.columns))
        if self.scale:
            refuse_constant(self.design.recipe, path.constant)
        real = path.squares > 0
        if not real.any():
            raise ValueError("Every predictor is constant, so there are no components.")
        projection = path.projection if real.all() else path.projection[:, real]
        sign = signs(projection)
        slopes = path.slopes[real] * sign[:, None]
        return replace(
            path, projection=projection * sign, squares=path.squares[real], slopes=slopes
        )

    def folds(self, partition: Positions) -> Folds:
        """Read the rows once, for the moments of every fold."""
        return Folds(self.matrix, self.design.weights, partition)

    def resample(self, folds: Folds, path: Path, sizes: int) -> Tally:
        """Refit without each fold, on the design's columns as they stand."""
        full = with_intercept(path, path.coefficients(sizes))
        watch = partial(track, what="Cross-validating", progress=self.progress)
        return folds.tally(partial(self.fit, count=sizes), full, watch)

    def resample_relearning(self, partition: Positions, path: Path, sizes: int) -> Tally:
        """Refit without each fold, with terms such as ``bs(x)`` learnt from the other rows."""
        full = with_intercept(path, path.coefficients(sizes))

        def one(fold: int) -> Tally:
            held = partition == fold
            problem = replace(self, design=self.design.relearnt(np.flatnonzero(~held)))
            parts = group_moments(Root, problem.matrix, self.design.weights, held.astype(np.int8))
            return tally(
                (parts[0], parts[1]), Root.merge(parts), partial(self.fit, count=sizes), full
            )

        folds = track(range(int(partition.max()) + 1), "Cross-validating", self.progress)
        return reduce(Tally.__add__, map(one, folds))

    def mean_squared_errors(self, path: Path, total: Moments, rows: Moments, sizes: int) -> Array:
        """Return the full fit's error on some rows, responses by sizes."""
        return residual_sums(path, path.coefficients(sizes), total, rows)[1] / rows.weight
