"""Whether a likelihood rises for ever along some direction, so that it has no maximum.

Each row whose response is on the edge of its range (a 0, a 1, a class) gives a constraint a, and
the data are separated if some d has a'd >= 0 for them all, not all zero, and leaves the other
rows alone (Albert and Anderson 1984). A fit that has stopped improving settles most of this for
free: rows that it still misses must have a'd = 0, so only the rest, in the null space of those,
need a linear program, and seldom even that.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from statdr.base.checks import listing
from statdr.base.types import Array, Mask
from statdr.linear.families import Family
from statdr.linear.outcome import Outcome


@dataclass(frozen=True, eq=False)
class Separation:
    """Separated data.

    Attributes
    ----------
    complete : bool
        Whether every row is predicted perfectly, or only some.
    directions : array
        Columns that span the changes of coefficients that the other rows do not pin down.
    """

    complete: bool
    directions: Array

    def describe(self, columns: Sequence[Any] = ()) -> str:
        """Return the sentences for a warning or a summary, naming the `columns` affected."""
        kind, rows = ("Complete", "every row") if self.complete else ("Quasi-complete", "some rows")
        which = f"the estimates for {listing(columns)}" if len(columns) else "some estimates"
        return (
            f"{kind} separation: the predictors fit {rows} perfectly, so {which} are infinite or "
            "undetermined. The values shown are where the fit stopped, and their standard errors "
            "and tests mean nothing."
        )


def edges(family: Family, y: Array) -> Array:
    """Return -1 where `y` is the least possible mean, 1 where it is the greatest, else 0."""
    if family.name == "gaussian" or family.link in ("identity", "sqrt"):
        return np.zeros(len(y))
    upper = family.name == "binomial" and family.link != "log"
    return ((y == 1) & upper) - (y == 0).astype(float)


def find_separation(
    family: Family, x: Array, outcome: Outcome, coefficients: Array, eta: Array, slack: float
) -> Separation | None:
    """Test a fit whose deviance can fall by no more than about `slack`."""
    rows, miss, free = _constraints(family, x, outcome, eta)
    loose = free & (miss < 1e3 * slack)
    if not loose.any():
        return None
    unit = np.linalg.norm(rows, axis=0)
    unit[unit == 0] = 1
    rows = rows / unit
    null = np.eye(len(unit))
    if not loose.all():
        _, values, vectors = np.linalg.svd(np.linalg.qr(rows[~loose], mode="r"))
        null = vectors[np.count_nonzero(values > 1e-11 * values[0]) :].T
    reduced = rows[loose] @ null
    lengths = np.linalg.norm(reduced, axis=1)
    moves = lengths > 1e-9 * np.linalg.norm(rows[loose], axis=1)
    if not moves.any():
        return None
    reduced = reduced[moves] / lengths[moves, None]
    apart = reduced @ (null.T @ (coefficients.ravel("F") * unit)) > 0
    if not apart.all():
        apart = _separable(reduced)
    if not apart.any():
        return None
    return Separation(int(apart.sum()) == len(rows), null / unit[:, None])


def _constraints(
    family: Family, x: Array, outcome: Outcome, eta: Array
) -> tuple[Array, Array, Mask]:
    """Return the constraints, the weighted misfit of each, and which are inequalities."""
    if not (used := outcome.weights > 0).all():
        x, outcome, eta = x[used], outcome.take(used), eta[used]
    y, mu = outcome.y, family.mean(eta)
    if y.ndim == 1:
        side = edges(family, y)
        return x * np.where(side < 0, -1, 1)[:, None], outcome.weights * np.abs(y - mu), side != 0
    row, rival = np.nonzero(y == 0)
    contrast = (y[row] - np.eye(y.shape[1])[rival])[:, 1:]
    rows = (contrast[:, :, None] * x[row, None, :]).reshape(len(row), -1)
    return rows, outcome.weights[row] * mu[row, rival], np.ones(len(row), dtype=bool)


def _separable(rows: Array) -> Mask:
    """Tell which of ``rows @ d`` can be positive while none is negative."""
    from scipy.optimize import linprog

    apart = np.zeros(len(rows), dtype=bool)
    while not apart.all():
        rest = rows[~apart]
        best = linprog(-rest.sum(axis=0), A_ub=-rest, b_ub=np.zeros(len(rest)), bounds=(-1, 1))
        if best.x is None or not (gained := rest @ best.x > 1e-6).any():
            break
        apart[~apart] = gained
    return apart
