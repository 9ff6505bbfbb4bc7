"""Bringing the probabilities of a fit to rebalanced rows back to the true prevalence."""

from dataclasses import dataclass

import numpy as np

from statdr.base.types import Array, Positions

_FLOOR = 1e-3
"""Added to probabilities that are calibrated, since a forest's or a vote's may be exactly 0."""
_SLOPES = 0.05, 20.0
"""A positive slope keeps the order of the rows, so a threshold on one scale is one on the other."""
_PRIOR_VARIANCE = 4.0
"""Of the slope about 1, which keeps it finite when the classes separate."""


@dataclass(frozen=True, eq=False)
class Correction:
    """The map from probabilities p to shares of ``exp(shifts) * (p + floor) ** slope``."""

    shifts: Array
    slope: float = 1.0
    floor: float = 0.0

    def __call__(self, probabilities: Array) -> Array:
        """Correct probabilities, rows by classes."""
        odds = np.exp(self.shifts) * (probabilities + self.floor) ** self.slope
        return odds / odds.sum(axis=1, keepdims=True)

    @property
    def calibrated(self) -> bool:
        """Whether it was learnt on inner folds, and is no mere shift of the odds."""
        return self.floor > 0

    @property
    def threshold(self) -> float:
        """What even odds between two classes become."""
        return float(self(np.full((1, 2), 0.5))[0, 1])


def odds_shift(true: Array, resampled: Array) -> Correction:
    """Return the shift that undoes a change in the classes' totals."""
    both = (true > 0) & (resampled > 0)
    return Correction(np.log(np.divide(true, resampled, out=np.ones(len(true)), where=both)))


def fit_correction(
    probabilities: Array, classes: Positions, mass: Array, start: Correction, *, calibrate: bool
) -> Correction:
    """Fit the shifts, and the slope if `calibrate`, to rows that were not resampled.

    This is maximum likelihood, so the corrected probabilities of those rows average to the
    prevalence of each class.
    """
    from scipy.optimize import minimize

    floor = _FLOOR if calibrate else 0.0
    logs = np.log(np.maximum(probabilities.T + floor, 1e-300), order="C")
    n, share = len(classes), mass / mass.sum()
    prevalence = np.bincount(classes, share, len(logs))
    own = share @ logs[classes, np.arange(n)]

    def loss(theta: Array) -> tuple[float, Array]:
        slope, shifts = theta[0], theta[1:]
        eta = slope * logs + shifts[:, None]
        top = eta.max(axis=0)
        odds = np.exp(eta - top)
        total = odds.sum(axis=0)
        odds *= share / total
        pull = (slope - 1) / (_PRIOR_VARIANCE * n)
        value = share @ (np.log(total) + top) - slope * own - prevalence @ shifts
        gradient = np.append(np.sum(odds * logs) - own + pull, odds.sum(axis=1) - prevalence)
        return value + pull * (slope - 1) / 2, gradient

    bounds = [_SLOPES if calibrate else (1, 1), *((s - 30, s + 30) for s in start.shifts)]
    options = {"ftol": 0.0, "gtol": 1e-3 * prevalence[prevalence > 0].min() / np.sqrt(n)}
    theta = np.append(1.0, start.shifts)
    theta = minimize(loss, theta, jac=True, method="L-BFGS-B", bounds=bounds, options=options).x
    return Correction(theta[1:], float(theta[0]), floor)
