"""statsmodels' results on orthogonal scores."""

from typing import Any

import numpy as np
import pandas as pd

from statdr.base.types import Array


def orthogonal_least_squares(
    y: pd.Series, exog: pd.DataFrame, weights: Array | None, params: Array, squares: Array
) -> Any:
    """Return what ``OLS(y, exog).fit()`` or ``WLS`` would, given orthogonal columns.

    `params` are the known estimates and `squares` the columns' weighted sums of squares. Fitting
    again would cost more than the whole cross-validation, and its pseudo-inverse would lose
    components in very small units.
    """
    from statsmodels.regression import linear_model

    if weights is None:
        model, kind = linear_model.OLS(y, exog, hasconst=True), linear_model.OLSResults
    else:
        model, kind = (
            linear_model.WLS(y, exog, weights, hasconst=True),
            linear_model.RegressionResults,
        )
    n, q = exog.shape
    model.df_model, model.df_resid, model.rank = float(q - 1), float(n - q), q
    # Robust covariances, influence and the condition number read these, which fit() would set.
    model.pinv_wexog = (model.wexog / squares).T
    model.normalized_cov_params = np.diag(1 / squares)
    model.wexog_singular_values = np.sqrt(np.sort(squares)[::-1])
    results = kind(model, params, normalized_cov_params=model.normalized_cov_params)
    return linear_model.RegressionResultsWrapper(results)
