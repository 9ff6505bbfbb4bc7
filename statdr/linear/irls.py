"""Maximum likelihood for a generalised linear model, by Newton's method on arrays."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from statdr.base.caching import cached_property
from statdr.base.checks import check_memory
from statdr.base.types import Array
from statdr.linear.families import Family
from statdr.linear.outcome import Outcome
from statdr.linear.separation import Separation, edges, find_separation
from statdr.numerics.threads import in_lanes, serial_blas, small_blas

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
        """A matrix L for which ``L @ L.T`` is the inverse of the information."""
        return _inverse_root(self.information)

    @property
    def complaint(self) -> str | None:
        """What to warn of, and say in a summary, if anything."""
        if self.separation is not None:
            return self.separation.describe()
        if not self.converged:
            return f"The fit did not converge in {self.iterations} iterations."
        return None


@serial_blas()
def fit_glm(
    family: Family,
    x: Array,
    outcome: Outcome,
    start: Array | None = None,
    *,
    tol: float = 1e-9,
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
    tol : float
        Stop after a step shorter than so many standard errors.
    """
    y, weights = outcome.y, outcome.weights
    check_memory(
        3 * (x.shape[1] * y[0].size) ** 2, "This model", "Use fewer columns, or fewer classes."
    )

    at = partial(_evaluate, family, x, outcome)
    for guess in _guesses(family, x, outcome, start):
        if np.isfinite((point := at(guess)).deviance):
            break
    else:
        raise ImpossibleMeansError(
            f"No coefficients were found that give possible {family.name} means with the "
            f"{family.link} link. Keep the intercept, or use another link."
        )
    lightest, separation, converged = weights[weights > 0].min(), None, False
    for iteration in range(1, maxit + 1):  # noqa: B007
        coefficients, eta, score, bend, deviance, size, gradient, information, hessian = point
        if family.is_canonical:
            hessian = information
        elif not _is_positive(hessian):
            bend, hessian = family.derivatives(y, eta)[1], information
        step = _solve(hessian, gradient)
        gain = float(np.vdot(step, gradient))  # The fall in deviance that the step promises.
        unit = abs(deviance) / len(y) if family.has_dispersion and not family.quasi else lightest
        slack = 1e-8 * unit + 1e-14 * size
        if gain <= slack:
            if _overlap(family, y, score, bend, change := x @ step):
                if converged := gain <= tol**2 * unit + 1e-29 * size:
                    point = point._replace(coefficients=coefficients + step, eta=eta + change)
                    break
            elif separation := find_separation(family, x, outcome, coefficients, eta, slack):
                break
        for halvings in range(60):
            trial = at(coefficients + step / 2**halvings)
            if trial.deviance <= deviance + 1e-12 * (abs(deviance) + size):
                point = trial
                break
        else:
            break
    found = point.coefficients, point.eta, float(point.deviance), point.information
    return Solution(*found, iteration, bool(converged), separation)


def dispersion(family: Family, outcome: Outcome, solution: Solution) -> float:
    """Return 1, or Pearson's chi-square over its degrees of freedom if the family has one."""
    if not family.has_dispersion:
        return 1.0
    score, curvature = family.derivatives(outcome.y, solution.eta)
    df = np.count_nonzero(outcome.weights) - solution.coefficients.size
    pearson = score**2 / np.where(curvature > 0, curvature, np.inf)
    return float(outcome.weights @ pearson) / df if df > 0 else np.nan


class _Point(NamedTuple):
    """The likelihood at some coefficients. `size` is the scale of its rounding errors.

    `curvature` and `hessian` are the observed information, by row and in all. Under the canonical
    link that is the expected `information`, and `hessian` is not computed.
    """

    coefficients: Array
    eta: Array
    score: Array
    curvature: Array
    deviance: float
    size: float
    gradient: Array
    information: Array
    hessian: Array


def _evaluate(family: Family, x: Array, outcome: Outcome, coefficients: Array) -> _Point:
    """Read the rows once, in blocks that stay in cache."""
    eta, score, curvature = (np.empty(coefficients.shape[1:] + x.shape[:1]).T for _ in range(3))
    unitless = family.link not in _LINKS_WITH_UNITS

    def lane(blocks: Iterator[slice]) -> list[Any]:
        sums: list[Any] = [0.0] * 5
        for rows in blocks:
            block, part = x[rows], outcome if len(x) <= height else outcome.take(rows)
            linear = (coefficients.T @ block.T).T
            eta[rows] = linear = linear if part.offset is None else linear + part.offset
            with np.errstate(all="ignore"):
                score[rows], curvature[rows] = slope, bend = family.derivatives(part.y, linear)
                sums[0] += part.weights @ family.deviances(part.y, linear)
                sums[1] += (part.weights @ (bend * (linear**2 + unitless))).sum()
                sums[2] += ((slope.T * part.weights) @ block).T
                sums[3] += _information(block, bend, part.weights)
                if not family.is_canonical:
                    curvature[rows] = bend = _observed(family, part.y, linear, slope)
                    sums[4] += _cross(block, part.weights * bend)
        return sums

    height = max(2**18 // max(coefficients.size, 16), 1024)
    height = -(-len(x) // max(len(x) // height, 1))
    lanes = in_lanes(lane, [slice(i, i + height) for i in range(0, len(x), height)])
    totals: list[Any] = [sum(parts) for parts in zip(*lanes, strict=True)]
    return _Point(coefficients, eta, score, curvature, *totals)


def _guesses(family: Family, x: Array, outcome: Outcome, start: Array | None) -> Iterator[Array]:
    """Yield starting points, the best first."""
    if start is not None:
        yield start
    if len(x) > 8 * max(2000, 50 * x.shape[1] * outcome.y[0].size):
        # An eighth of many rows comes within a few steps of the answer, at an eighth of the cost.
        rows = np.sort(np.random.default_rng(0).integers(len(x), size=len(x) // 8))
        if (some := outcome.take(rows)).weights.any():
            with suppress(ImpossibleMeansError):
                rough = fit_glm(family, x.T.take(rows, axis=1).T, some, tol=1e-3, maxit=12)
                spread = np.diagonal(rough.information) * np.sum(rough.inverse_root**2, axis=1)
                if rough.converged and np.all(spread < 1e6):
                    yield rough.coefficients
    yield _first_guess(family, x, outcome, flat=False)
    yield _first_guess(family, x, outcome, flat=True)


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
    if curvature.ndim == 1:
        return _cross(x, weights * curvature)
    q, k, block = x.shape[1], curvature.shape[1], x.T * np.sqrt(weights)
    spread = (curvature.T[:, None, :] * block).reshape(q * k, len(x))
    total, own = -(spread @ spread.T), spread @ block.T
    for j in range(k):
        run = slice(j * q, (j + 1) * q)
        total[run, run] += own[run]
    return total


def _cross(x: Array, weights: Array) -> Array:
    """Return ``x.T @ diag(weights) @ x``, by the routine that is faster for its width."""
    n, q = x.shape
    if q > 32 and np.all(weights >= 0):
        block = x.T * np.sqrt(weights)
        return block @ block.T
    # BLAS multiplies runs of about this size without first repacking them.
    weighted, run = (x.T * weights).T, max(2**19 // max(q, 1) ** 2, 512)
    shape, even = (n // run, run, q), n - n % run
    runs = weighted[:even].reshape(shape).mT @ x[:even].reshape(shape)
    return runs.sum(axis=0) + weighted[even:].T @ x[even:]


def _observed(family: Family, y: Array, eta: Array, score: Array) -> Array:
    """Return each row's observed information.

    Steps by the expected information can circle the maximum for ever when the link is not the
    canonical one. A difference quotient is enough, since only the path depends on it.
    """
    h = 1e-7 * (np.abs(eta) + (np.abs(eta).mean() if family.link in _LINKS_WITH_UNITS else 1))
    return (score - family.derivatives(y, eta + h)[0]) / h


def _is_positive(matrix: Array) -> bool:
    try:
        return bool(np.isfinite(np.linalg.cholesky(matrix)).all())
    except np.linalg.LinAlgError:
        return False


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
    with small_blas(len(unit)):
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
