"""Cross-validated errors, and the choice of a size."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from statdr.base.types import Array, Positions
from statdr.numerics.division import ratio_or_zero
from statdr.regression.segments import Segments


@dataclass(frozen=True, eq=False)
class Validation:
    """Errors on held-out rows, by sizes from 0.

    Attributes
    ----------
    curves : dict
        For each measure, its values and their standard errors.
    measure : str
        The one that chooses the size by default.
    cv, adjusted : array
        Mean squared errors by responses; and for least squares, those corrected for the smaller
        training sets.
    segments : Segments
        The folds.
    rows : array or None
        The positions of the rows that they divide, if not all.
    """

    curves: dict[str, Any]
    measure: str
    cv: Array
    adjusted: Array | None
    segments: Segments
    rows: Positions | None

    def choose(self, method: str, measure: str) -> int:
        """Return the best size (``"min"``), or the smallest within a standard error of it.

        Least squares uses each candidate's standard error, as R's pls does. Other families use
        the best model's, since a fit near separation has a huge one and would always pass.
        """
        values, errors = self.curves[measure]
        values = -values if measure == "auc" else values
        best = int(np.argmin(values))
        margin = 0 if method == "min" else errors if measure == "rmsep" else errors[best]
        # Perfect classifiers differ only by where their iterations stopped.
        loose = "error" in self.curves and method != "min" and measure != "auc"
        tie = 1e-4 if loose else 1e-12
        rounding = tie * abs(values[0]) if np.isfinite(values[0]) else 0
        return int(min([best, *np.flatnonzero(values - margin <= values[best] + rounding)]))

    def describe(self) -> str:
        """Say what the folds are."""
        subset = "" if self.rows is None else f" of {len(self.rows):,} rows drawn at random"
        return self.segments.describe() + subset


def pooled(squares: Array, variances: Array) -> Array:
    """Average over several responses, each relative to its variance. One is left as it is."""
    if len(squares) == 1:
        return squares[0]
    return np.mean(ratio_or_zero(squares, variances[:, None]), axis=0)
