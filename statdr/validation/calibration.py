"""Bringing the probabilities of a fit to rebalanced rows back to the true prevalence."""

from dataclasses import dataclass

import numpy as np

from statdr.base.types import Array, Positions

_FLOOR = 1e-3
"""Added to probabilities that are calibrated, since a forest's or a vote's may be exactly 0."""
_LEAST_SLOPE = 0.05
"""A positive slope keeps the order of the rows, so a threshold on one scale is one on the other."""
_PRIOR_VARIANCE = 4.0
"""Of the slope about 1, which keeps it finite when the classes separate."""
_NEWTON_STEPS = 100


@dataclass(frozen=True, eq=False)
class Correction:
    """The map from probabilities p to shares of ``exp(shifts) * (p + floor) ** slope``."""

    shifts: Array
    slope: float = 1.0
    floor: float = 0.0

    def __call__(self, probabilities: Array) -> Array:
        """Correct probabilities, rows by classes."""
        eta = self.slope * _logs(probabilities, self.floor) + self.shifts[:, None]
        odds = np.exp(eta - eta.max(axis=0))
        return (odds / odds.sum(axis=0)).T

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
    floor = _FLOOR if calibrate else 0.0
    logs = _logs(probabilities, floor)
    n, share = len(classes), mass / mass.sum()
    prevalence = np.bincount(classes, share, len(logs))
    own, prior = np.sum(share * logs[classes, np.arange(n)]), 1 / (_PRIOR_VARIANCE * n)

    def at(theta: Array) -> tuple[float, Array]:
        eta = theta[0] * logs + theta[1:, None]
        top = eta.max(axis=0)
        odds = np.exp(eta - top)
        total = odds.sum(axis=0)
        loss = np.sum(share * (np.log(total) + top)) - theta[0] * own - prevalence @ theta[1:]
        return loss + prior * (theta[0] - 1) ** 2 / 2, odds / total

    theta = np.append(1.0, start.shifts)
    loss, p = at(theta)
    for _ in range(_NEWTON_STEPS):
        weighted, mean = p * share, np.sum(p * logs, axis=0)
        fitted, gaps = weighted.sum(axis=1), logs - mean
        gradient = np.append(
            np.sum(share * mean) - own + prior * (theta[0] - 1), fitted - prevalence
        )
        hessian = np.diag(np.append(np.sum(weighted * gaps**2) + prior, fitted))
        hessian[1:, 1:] -= np.einsum("ik,jk->ij", weighted, p)
        hessian[0, 1:] = hessian[1:, 0] = np.sum(weighted * gaps, axis=1)
        free = np.append(calibrate and (theta[0] > _LEAST_SLOPE or gradient[0] < 0), prevalence > 0)
        step, damped = np.zeros(len(theta)), hessian + 1e-6 * prior * np.eye(len(theta))
        step[free] = -np.linalg.solve(damped[np.ix_(free, free)], gradient[free])
        if -gradient @ step < 1e-8 / n:
            break
        step /= max(1, np.abs(step).max() / 4)
        if theta[0] + step[0] < _LEAST_SLOPE < theta[0]:
            step *= (_LEAST_SLOPE - 1e-12 - theta[0]) / step[0]
        for _ in range(30):
            trial = theta + step
            trial[0] = max(trial[0], _LEAST_SLOPE)
            if (found := at(trial))[0] <= loss:
                break
            step /= 2
        theta, (loss, p) = trial, found
    return Correction(theta[1:], float(theta[0]), floor)


def _logs(probabilities: Array, floor: float) -> Array:
    """Return the logarithms, classes by rows."""
    return np.log(np.maximum(probabilities.T + floor, 1e-300), order="C")
