"""Statsmodels' results around a solution that is already known.

Fitting again would cost many times more, and statsmodels' pseudo-inverse would lose columns in
very small units. This module imports statsmodels, so import it only where it is needed.
"""

import copy
from typing import Any

import numpy as np
import pandas as pd
from statsmodels.base.model import LikelihoodModelResults
from statsmodels.discrete import discrete_model
from statsmodels.genmod import generalized_linear_model
from statsmodels.regression import linear_model

from statdr.base.types import Array
from statdr.linear.families import Family
from statdr.linear.irls import Solution
from statdr.linear.likelihood import normal_log_likelihood
from statdr.linear.outcome import Outcome


def least_squares_results(
    y: pd.Series,
    exog: pd.DataFrame,
    weights: Array | None,
    params: Array,
    inverse_root: Array,
    *,
    constant: bool = True,
) -> Any:
    """Return what ``OLS(y, exog).fit()`` or ``WLS`` would.

    `inverse_root` is any L, columns by rank, for which ``L @ L.T`` inverts the weighted
    cross-products of `exog`. For orthogonal columns it is ``diag(squares ** -0.5)``.
    """
    kind = linear_model.OLSResults if weights is None else linear_model.RegressionResults
    if weights is None:
        model = linear_model.OLS(y, exog, hasconst=constant)
    else:
        model = linear_model.WLS(y, exog, weights, hasconst=constant)
    _solved(model, len(exog), inverse_root, constant)
    model.pinv_wexog = inverse_root @ (model.wexog @ inverse_root).T
    results = kind(model, params, normalized_cov_params=model.normalized_cov_params)
    return linear_model.RegressionResultsWrapper(results)


class _MomentResults(linear_model.OLSResults):
    """Least squares from sums of squares. Whatever needs the rows themselves is an error."""

    ssr = centered_tss = uncentered_tss = nobs = llf = scale = 0.0

    @property
    def resid(self) -> Any:
        raise ValueError("This model was fitted from sums of squares, and does not hold its rows.")

    wresid = fittedvalues = resid

    def summary(self, *args: Any, **options: Any) -> Any:
        """Summarise the fit, without the diagnostics of its residuals."""
        stand_in = copy.copy(self)
        stand_in.__class__ = linear_model.OLSResults
        known = ("ssr", "nobs", "llf", "scale", "centered_tss", "uncentered_tss")
        stand_in._cache = {name: getattr(self, name) for name in known}
        stand_in._cache["wresid"] = np.linspace(-1, 1, 50)  # Only for the table dropped.
        summary = stand_in.summary(*args, **options)
        del summary.tables[2:]
        return summary


def results_from_sums(
    params: pd.Series,
    inverse_root: Array,
    *,
    response: Any,
    count: int,
    residual_squares: float,
    total_squares: float,
    log_weights: float = 0.0,
    constant: bool = True,
) -> Any:
    """Return least-squares results that hold no rows, with the right n, R², F and likelihood.

    `total_squares` is about the mean if there is a `constant`, and otherwise about zero.
    `log_weights` is the sum of the logarithms of the weights.
    """
    root = np.linalg.pinv(inverse_root, rtol=0)
    exog = pd.DataFrame(root, columns=params.index)
    model = linear_model.OLS(
        pd.Series(root @ params.to_numpy(), name=response), exog, hasconst=constant
    )
    _solved(model, count, inverse_root, constant)
    model.nobs = float(count)
    results = _MomentResults(model, params.to_numpy(), model.normalized_cov_params)
    results.nobs, results.ssr = float(count), residual_squares
    results.scale = residual_squares / model.df_resid if model.df_resid else np.nan
    results.centered_tss = total_squares if constant else np.nan
    results.uncentered_tss = np.nan if constant else total_squares
    results.llf = normal_log_likelihood(residual_squares, count, log_weights)
    return linear_model.RegressionResultsWrapper(results)


@np.errstate(over="ignore")  # In the link, for separated rows.
def glm_results(
    family: Family,
    outcome: Outcome,
    exog: pd.DataFrame,
    solution: Solution,
    scale: float,
    *,
    response: Any,
    back: Array | None = None,
    constant: bool = True,
    cov_type: str = "nonrobust",
    cov_kwds: dict[str, Any] | None = None,
) -> Any:
    """Return what ``GLM(...).fit()`` or ``MNLogit(...).fit()`` would, with no warning.

    `scale` is the dispersion. If the solution is for other columns, ``exog @ back``, give `back`.
    Rows with no trials are left out, and a weighted multinomial's are repeated.
    """
    params, root = solution.coefficients, solution.inverse_root
    if back is not None:
        params, root = back @ params, np.kron(np.eye(params[:1].size or 1), back) @ root
    robust = {"cov_type": cov_type, "cov_kwds": cov_kwds}
    if family.name == "multinomial":
        if np.any(outcome.weights % 1):
            raise ValueError("statsmodels' MNLogit cannot hold weights that are not whole numbers.")
        rows = np.repeat(np.arange(len(exog)), outcome.weights.astype(int))
        assert outcome.classes is not None
        classes = pd.Categorical.from_codes(outcome.y.argmax(axis=1)[rows], outcome.classes)
        exog = exog.take(rows)
        endog = pd.Series(classes, exog.index, name=response)
        model = discrete_model.MNLogit(endog, exog, check_rank=False, hasconst=constant)
        found = LikelihoodModelResults(model, params, root @ root.T)
        found.mle_retvals = {"converged": solution.converged, "iterations": solution.iterations}
        found.mle_settings = {"optimizer": "newton"}
        results = discrete_model.MultinomialResults(model, found)
        if cov_type != "nonrobust":
            results._get_robustcov_results(cov_type, use_self=True, **(cov_kwds or {}))
        return discrete_model.MultinomialResultsWrapper(results)

    if not (used := outcome.weights > 0).all():
        exog, outcome = exog[used], outcome.take(used)
    endog, weights = pd.Series(outcome.y, exog.index, name=response), outcome.weights
    if outcome.trials is not None:
        counts = {response: endog * outcome.trials, "failures": (1 - endog) * outcome.trials}
        endog, weights = pd.DataFrame(counts), weights / outcome.trials
    theirs = copy.deepcopy(family.statsmodels)
    theirs.safe_links = [type(theirs.link)]  # The means are known to be possible.
    model = generalized_linear_model.GLM(
        endog, exog, theirs, outcome.offset, var_weights=weights, hasconst=constant
    )
    model.df_model, model.df_resid = root.shape[1] - constant, len(exog) - root.shape[1]
    model.scaletype, model.scale, model.mu = None, scale, family.mean(solution.eta)[used]
    results = generalized_linear_model.GLMResults(
        model, params, root @ root.T, scale, use_t=family.has_dispersion, **robust
    )
    results.method, results.converged = "IRLS", solution.converged
    results.fit_history = {"iteration": solution.iterations}
    results.mle_settings = {"optimizer": "IRLS", "wls_method": "lstsq"}
    return generalized_linear_model.GLMResultsWrapper(results)


def _solved(model: Any, count: int, inverse_root: Array, constant: bool) -> None:
    """Set what ``fit()`` would, which robust covariances, influence and summaries read."""
    model.rank = rank = inverse_root.shape[1]
    model.df_model, model.df_resid = float(rank - constant), float(count - rank)
    model.normalized_cov_params = inverse_root @ inverse_root.T
    with np.errstate(divide="ignore"):
        model.wexog_singular_values = 1 / np.linalg.svd(inverse_root, compute_uv=False)[::-1]
