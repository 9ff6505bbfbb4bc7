"""Maximum likelihood for a generalised linear model, by Newton's method on arrays."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from statdr.base.checks import check_memory
from statdr.base.types import Array
from statdr.linear.families import Family
from statdr.linear.outcome import Outcome
from statdr.linear.separation import Separation, edges, find_separation

_LINKS_WITH_UNITS = ("identity", "inverse", "1/mu^2", "sqrt", "power")


class ImpossibleMeansError(ValueError):
    """No coefficients were found whose means lie in the family's range."""


@dataclass(frozen=True, eq=False)
class Solution:
    """Where the iterations stopped.

    Attributes
    ----------
    coefficients : array
        One for each column; for the multinomial, columns by classes after the first.
    eta : array
        The linear predictor, with the offset.
    information : array
        The expected information at dispersion 1. The multinomial's runs class by class.
    separation : Separation or None
        Set if there is no maximum, in which case `converged` is False.
    """

    coefficients: Array
    eta: Array
    deviance: float
    information: Array
    iterations: int
    converged: bool
    separation: Separation | None = None

    @cached_property
    def inverse_root(self) -> Array:
        """A matrix L for which ``L @ L.T`` is `unscaled_covariance`."""
        return _inverse_root(self.information)

    @property
    def unscaled_covariance(self) -> Array:
        """The inverse of the information."""
        return self.inverse_root @ self.inverse_root.T

    @property
    def complaint(self) -> str | None:
        """What to warn of, and say in a summary, if anything."""
        if self.separation is not None:
            return self.separation.describe()
        if not self.converged:
            return f"The fit did not converge in {self.iterations} iterations."
        return None


def fit_glm(
    family: Family,
    x: Array,
    outcome: Outcome,
    start: Array | None = None,
    *,
    tolerance: float = 1e-9,
    maxit: int = 100,
) -> Solution:
    """Fit a model. This never warns: see `Solution.complaint`.

    Parameters
    ----------
    x : array
        Independent columns, with any constant among them. Their units do not matter, but they
        should be far from collinear, as scores are. Column-major order is the faster.
    start : array, optional
        Coefficients to start from. They are ignored if they give impossible means.
    tolerance : float
        Stop after a step shorter than so many standard errors.
    """
    y, weights = outcome.y, outcome.weights
    check_memory(
        3 * (x.shape[1] * y[0].size) ** 2, "This model", "Use fewer columns, or fewer classes."
    )

    def at(coefficients: Array) -> tuple[Array, Array, float]:
        eta = x @ coefficients if outcome.offset is None else x @ coefficients + outcome.offset
        with np.errstate(all="ignore"):
            return coefficients, eta, float(weights @ family.deviances(y, eta))

    if start is None or not np.isfinite((point := at(start))[2]):
        point = at(_first_guess(family, x, outcome, flat=False))
    if not np.isfinite(point[2]):
        point = at(_first_guess(family, x, outcome, flat=True))
    if not np.isfinite(point[2]):
        raise ImpossibleMeansError(
            f"No coefficients were found that give possible {family.name} means with the "
            f"{family.link} link. Keep the intercept, or use another link."
        )
    lightest, separation, converged = weights[weights > 0].min(), None, False
    for iteration in range(1, maxit + 1):  # noqa: B007
        coefficients, eta, deviance = point
        score, curvature = family.derivatives(y, eta)
        gradient = x.T @ (score.T * weights).T
        information = _information(x, curvature, weights)
        bend, hessian = _observed(family, x, outcome, eta) or (curvature, information)
        step = _solve(hessian, gradient)
        gain = float(np.vdot(step, gradient))  # The fall in deviance that the step promises.
        size = float(
            np.sum(weights @ (curvature * (eta**2 + (family.link not in _LINKS_WITH_UNITS))))
        )
        unit = abs(deviance) / len(y) if family.has_dispersion and not family.quasi else lightest
        slack = 1e-8 * unit + 1e-14 * size
        if gain <= slack:
            if _overlap(family, y, score, bend, x @ step):
                if converged := gain <= tolerance**2 * unit + 1e-29 * size:
                    point = coefficients + step, eta + x @ step, deviance
                    break
            elif separation := find_separation(family, x, outcome, coefficients, eta, slack):
                break
        for halvings in range(60):
            trial = at(coefficients + step / 2**halvings)
            if trial[2] <= deviance + 1e-12 * (abs(deviance) + size):
                point = trial
                break
        else:
            break
    return Solution(*point, information, iteration, bool(converged), separation)


def dispersion(family: Family, outcome: Outcome, solution: Solution) -> float:
    """Return 1, or Pearson's chi-square over its degrees of freedom if the family has one."""
    if not family.has_dispersion:
        return 1.0
    score, curvature = family.derivatives(outcome.y, solution.eta)
    df = np.count_nonzero(outcome.weights) - solution.coefficients.size
    pearson = score**2 / np.where(curvature > 0, curvature, np.inf)
    return float(outcome.weights @ pearson) / df if df > 0 else np.nan


def _first_guess(family: Family, x: Array, outcome: Outcome, *, flat: bool) -> Array:
    """Take one step from means near the responses or, if `flat`, fit their overall mean."""
    y, weights = outcome.y, outcome.weights
    if y.ndim == 2:
        return np.zeros((x.shape[1], y.shape[1] - 1))
    level = weights @ y / weights.sum()
    if family.name == "binomial":
        level = (level * len(y) + 0.5) / (len(y) + 1)
    elif family.name != "gaussian":
        level = level or 0.1
    eta = family.predictor(np.full(len(y), level) if flat else (y + level) / 2)
    score, curvature = family.derivatives(y, eta)
    with np.errstate(all="ignore"):
        target = curvature * (eta if outcome.offset is None else eta - outcome.offset)
        target += 0 if flat else score
    if not np.isfinite(target).all():
        return np.full(x.shape[1], np.nan)
    return _solve(_information(x, curvature, weights), x.T @ (weights * target))


def _information(x: Array, curvature: Array, weights: Array) -> Array:
    q, k = x.shape[1], curvature[0].size
    total = np.zeros((q * k, q * k))
    height = max(2**16 // max(q * k, 1), 1024)  # Rows that stay in cache.
    for first in range(0, len(x), height):
        rows = slice(first, first + height)
        if curvature.ndim == 1:
            block = x[rows].T * np.sqrt(weights[rows] * curvature[rows])
            total += block @ block.T
            continue
        block = x[rows].T * np.sqrt(weights[rows])
        spread = (curvature[rows].T[:, None, :] * block).reshape(q * k, block.shape[1])
        total -= spread @ spread.T
        for j in range(k):
            own = slice(j * q, (j + 1) * q)
            total[own, own] += spread[own] @ block.T
    return total


def _observed(family: Family, x: Array, outcome: Outcome, eta: Array) -> tuple[Array, Array] | None:
    """Return the observed information, by row and in all, if it differs and is positive definite.

    Steps by the expected information can circle the maximum for ever when the link is not the
    canonical one. A difference quotient is enough, since only the path depends on it.
    """
    if family.is_canonical:
        return None
    h = 1e-5 * (np.abs(eta) + (np.abs(eta).mean() if family.link in _LINKS_WITH_UNITS else 1))
    with np.errstate(all="ignore"):
        below, above = (family.derivatives(outcome.y, eta + shift)[0] for shift in (-h, h))
        bend = (below - above) / (2 * h)
        hessian = (x.T * (outcome.weights * bend)) @ x
    try:
        return (bend, hessian) if np.isfinite(np.linalg.cholesky(hessian)).all() else None
    except np.linalg.LinAlgError:
        return None


def _solve(information: Array, gradient: Array) -> Array:
    flat = gradient.ravel("F")
    try:
        step = np.linalg.solve(information, flat)
    except np.linalg.LinAlgError:
        step = -flat
    if not 0 <= step @ flat < np.inf:  # Singular to rounding, as under separation.
        root = _inverse_root(information)
        step = root @ (root.T @ flat)
    return np.asarray(step).reshape(gradient.shape, order="F")


def _inverse_root(information: Array) -> Array:
    diagonal = np.diagonal(information)
    unit = np.sqrt(np.where(diagonal > 0, diagonal, 1))
    values, vectors = np.linalg.eigh(information / np.outer(unit, unit))
    return vectors / np.sqrt(np.maximum(values, 1e-15)) / unit[:, None]


def _overlap(family: Family, y: Array, score: Array, curvature: Array, change: Array) -> bool:
    """Tell whether a step proves that the data are not separated.

    The linearised scores after a step sum to zero against every column. If those on the edge all
    keep their signs, no direction can improve every row at once (Stiemke's lemma).
    """
    if y.ndim == 2:
        return bool(np.all(np.abs(change) < 0.25))
    return not np.any((curvature * change * score > 0.5 * score**2) & (edges(family, y) != 0))
