"""Cross-validated errors under the pls package's definitions, and the choice of a size."""

from dataclasses import dataclass

import numpy as np

from statdr.base.types import Array
from statdr.numerics.crossval import Tally


@dataclass(frozen=True)
class Validation:
    """Mean squared errors of prediction, responses by sizes from 0.

    Attributes
    ----------
    cv, adjusted : array
        Pooled over the held-out rows, and corrected for the smaller training sets.
    standard_error : array
        The standard deviation of the held-out residuals, over the root of their number.
    method : str
        The folds, in words.
    """

    cv: Array
    adjusted: Array
    standard_error: Array
    method: str

    def choose(self, method: str) -> int:
        """Return the size with the least error (``"min"``), or the smallest close to that."""
        errors = np.sqrt(self.cv[0])
        best = int(np.argmin(errors))
        if method == "min":
            return best
        return int(min([best, *np.flatnonzero(errors - self.standard_error[0] < errors[best])]))


def validation(
    tallies: list[Tally], training: Array, y: Array, weights: Array | None, method: str
) -> Validation:
    """Average the repeats. With no component the errors are leave-one-out's, whatever the folds."""
    n = len(y)
    mass = np.ones(n) if weights is None else weights
    weight = mass.sum()
    means = np.mean([tally.errors for tally in tallies], axis=0) / weight
    cv = np.mean([tally.squared_errors for tally in tallies], axis=0) / weight
    adjusted = cv + training - np.mean([tally.refitted for tally in tallies], axis=0) / weight**2
    alone = (y - mass @ y / weight) * (weight / (weight - mass))[:, None]
    means[:, 0] = mass @ alone / weight
    cv[:, 0] = adjusted[:, 0] = mass @ alone**2 / weight
    return Validation(cv, adjusted, np.sqrt(np.maximum(cv - means**2, 0) / (n - 1)), method)
