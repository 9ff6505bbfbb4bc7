"""Standard errors of the predictors' coefficients, and of predictions."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from statdr.base.checks import one_of
from statdr.base.types import Array
from statdr.design import Design
from statdr.design.per_row import group_codes
from statdr.linear.robust import read_cov_type
from statdr.regression.models import Estimates, Models, regressors, stacked


def choose_method(models: Models, size: int, method: str | None, robust: bool = False) -> str:
    """Return the user's method, or the default, refusing one that is invalid."""
    if method is None:
        method = "conditional" if robust or models.is_full(size) else "jackknife"
    method = one_of("method", method, ("conditional", "jackknife", "bootstrap"))
    if robust and method != "conditional":
        raise ValueError(f'cov_type goes with method="conditional", not with the {method}.')
    if method == "conditional" and not is_conditional(models, size):
        raise ValueError(
            "The response chose these components, so tests that are conditional on them, robust "
            'or not, are invalid. Use method="jackknife" or "bootstrap".'
        )
    return method


def is_conditional(models: Models, size: int) -> bool:
    """Tell whether a model's scores can be treated as fixed."""
    return not models.problem.supervised or models.is_full(size)


def read_robust(cov_type: str | None, groups: Any, cov_kwds: Any) -> str | None:
    """Return the kind of covariance that the user asked for, or None if they left it open."""
    if cov_kwds and (cov_type is None or groups is not None):
        raise ValueError('cov_kwds needs a cov_type, such as "HAC", and does not go with groups.')
    return cov_type if groups is None else read_cov_type(cov_type, groups)


def score_covariance(
    models: Models, size: int, cov_type: str | None, groups: Any, cov_kwds: Mapping[str, Any] | None
) -> tuple[Array, float]:
    """Return each equation's covariance on the scores, robust if asked, and its DF."""
    covariance, df = models.covariance(size)
    if cov_type is None or (kind := cov_type.casefold()) == "nonrobust":
        return covariance, df
    if not models.problem.design.in_memory:
        raise ValueError("Robust covariances need the rows in memory, not in a Dask collection.")
    # statsmodels' GLM gives HC0 when asked for HC1 to HC3, so those never go to it.
    if kind.startswith("hc") or (kind == "cluster" and not cov_kwds):
        kind = read_cov_type(cov_type, groups)
        found = [sandwich.root(kind, groups) for sandwich in models.sandwiches(size)]
        roots = np.concatenate([root for root, _ in found]).reshape(len(covariance), size + 1, -1)
        return roots @ roots.mT, clusters - 1 if (clusters := found[0][1]) else df
    design, options = models.problem.design, dict(cov_kwds or {})
    if "groups" in options and np.ndim(options["groups"]) < 2:
        options["groups"] = group_codes(
            design.rows.align(options["groups"], "groups", design.extras)
        )
    results = models.results(size, cov_type, **options)
    if np.isfinite(df):
        df = getattr(results[0], "df_resid_inference", df)
    # A multinomial's one matrix holds every equation's along its diagonal.
    width, q = len(covariance) // len(results), size + 1
    whole = np.array([np.asarray(one.cov_params()).reshape(width, q, width, q) for one in results])
    return np.einsum("rjajb->rjab", whole).reshape(-1, q, q), df


def mapped_back(models: Models, covariance: Array) -> Array:
    """Return the standard errors of the predictors' coefficients, given the scores'."""
    back = models.path.in_units(np.eye(covariance.shape[-1]))
    return np.sqrt(np.maximum(np.sum(back @ covariance * back, axis=-1), 0)).T


def jackknife(models: Models, size: int) -> tuple[Array, float]:
    """Return jackknife standard errors, terms by equations, and their degrees of freedom.

    As in R's pls, each fold's slopes are taken per that fold's own scaled unit.
    """
    variances = []
    for coefficients, scales in _without_each_fold(models, size):
        units = np.column_stack([np.ones(len(scales)), scales / models.path.scale])
        variances.append(np.var(coefficients * units[..., None], axis=0) * (len(scales) - 1))
    return np.sqrt(np.mean(variances, axis=0)), models.segments.count - 1


def bootstrap(
    models: Models, size: int, draws: int, rng: np.random.Generator
) -> tuple[Array, float]:
    """Return the coefficients' standard deviations over resamples of the rows, and their DF."""
    problem, n = models.problem, models.total.count
    samples = (np.sort(rng.integers(n, size=n)) for _ in problem.watch(range(draws)))
    coefficients, _ = stacked([models.refit(problem.take(rows), size) for rows in samples])
    return np.std(coefficients, axis=0, ddof=1), min(n, draws) - 1


def predictor_variance(models: Models, design: Design, size: int) -> tuple[Array, float]:
    """Return the variance of the linear predictor, rows by equations, and its DF."""
    if is_conditional(models, size):
        covariance, df = models.covariance(size)
        x = regressors(models.path, design.matrix, size)
        return np.column_stack([np.vecdot(x @ one, x) for one in covariance]), df
    center, repeats = models.path.center, _without_each_fold(models, size)
    changes = np.concatenate(
        [(one - one.mean(axis=0)) * np.sqrt(1 - 1 / len(one)) for one, _ in repeats]
    )
    changes[:, 0] += center @ changes[:, 1:]
    roots = np.linalg.qr(changes.transpose(2, 0, 1), mode="r")
    spreads = (design.matrix.product(root[:, 1:].T, center) + root[:, 0] for root in roots)
    variance = np.column_stack([np.vecdot(spread, spread) for spread in spreads])
    return variance / len(repeats), models.segments.count - 1


def _without_each_fold(models: Models, size: int) -> list[Estimates]:
    return models.remembered(("jackknife", size), lambda: models.without_each_fold(size))
