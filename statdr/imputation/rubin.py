"""``pool``."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import pandas as pd

from statdr.base.checks import counted, listing, number
from statdr.tables.inference import inference_table


def pool(fits: Iterable[Any], *, level: float = 0.95, dfcom: float | None = None) -> pd.DataFrame:
    """Combine one model's fits to several imputations, by Rubin's rules.

    Parameters
    ----------
    fits : list
        Fits of `lm`, `glm`, `pcr` or `plsr`, statsmodels results, or tables with the columns
        ``estimate`` and ``std_error``, such as ``coef_table(cov_type="HC3")`` gives.
    level : float
        Of the intervals.
    dfcom : float, optional
        The degrees of freedom had nothing been missing. By default, the fits' own.

    Returns
    -------
    DataFrame
        The columns of ``coef_table()``, then Barnard and Rubin's ``df``, the variances ``within``
        and ``between`` imputations, the relative increase in variance ``riv``, the share of the
        variance that is due to missing cells ``lambda``, and the fraction of missing information
        ``fmi``.

    Examples
    --------
    >>> many = sd.MIPCA("~ maxO3 + T12 + Ne9", sd.data("ozone"), nboot=20)
    >>> table = sd.pool(sd.lm("maxO3 ~ T12 + Ne9", frame) for frame in many.imputations)
    >>> table.index.tolist(), bool(table.loc["T12", "conf_low"] > 0)
    (['Intercept', 'T12', 'Ne9'], True)
    """
    if isinstance(fits, str | pd.DataFrame) or not isinstance(fits, Iterable):
        raise TypeError(
            f"pool needs a list of fits, one for each imputation, not {type(fits).__name__}. "
            "Write pool([lm(formula, frame) for frame in result.imputations])."
        )
    found = [_coefficients(fit, position) for position, fit in enumerate(fits)]
    if (m := len(found)) < 2:
        raise ValueError(f"pool needs two fits or more, and got {counted(m, 'fit')}.")
    terms = found[0][0].index
    for position, (table, _) in enumerate(found):
        if len(odd := terms.symmetric_difference(table.index, sort=False)):
            raise ValueError(
                f"Fits 0 and {position} differ in the term {listing(odd)}. Fit the same model to "
                "every imputation."
            )
    stacked = np.array([t if t.index.equals(terms) else t.loc[terms] for t, _ in found], float)
    estimates, errors = stacked[..., 0], stacked[..., 1]
    if dfcom is None:
        dfcom = min(df for _, df in found)
    elif dfcom != np.inf:
        dfcom = number("dfcom", dfcom, strict=True)

    within, between = np.mean(errors**2, axis=0), np.var(estimates, axis=0, ddof=1)
    added = (1 + 1 / m) * between
    with np.errstate(divide="ignore", invalid="ignore"):
        share, increase = added / (within + added), added / within
        observed = (1 - 2 / (dfcom + 3)) * dfcom * (1 - share)
        df = 1 / (share**2 / (m - 1) + 1 / observed)
    pooled = pd.Series(estimates.mean(axis=0), terms)
    diagnostics = {"df": df, "within": within, "between": between, "riv": increase, "lambda": share}
    table = inference_table(pooled, np.sqrt(within + added), df, level)
    return table.assign(**diagnostics, fmi=share + (1 - share) * 2 / (df + 3))


def _coefficients(fit: Any, position: int) -> tuple[pd.DataFrame, float]:
    """Return a fit's estimates and standard errors, and their degrees of freedom."""
    if isinstance(fit, pd.DataFrame) and {"estimate", "std_error"} <= set(fit.columns):
        return fit[["estimate", "std_error"]], _test_df(fit)
    if not isinstance(fit, pd.DataFrame) and hasattr(fit, "coef_table"):
        table = fit.coef_table()
        df = _test_df(table)
        return table[["estimate", "std_error"]], df if df < np.inf else _model_df(fit.model)
    if not isinstance(fit, pd.DataFrame) and hasattr(fit, "params") and hasattr(fit, "bse"):
        parts = {"estimate": fit.params, "std_error": fit.bse}
        if np.ndim(fit.params) == 2:
            parts = {name: pd.DataFrame(part).unstack() for name, part in parts.items()}
        return pd.DataFrame(parts), _model_df(fit)
    raise TypeError(
        f"Element {position} of fits is a {type(fit).__name__}, not a fitted regression. Fit the "
        "model to each imputation first; a statsmodels model needs its .fit()."
    )


def _model_df(result: Any) -> float:
    return float(getattr(result, "df_resid_inference", None) or getattr(result, "df_resid", np.inf))


def _test_df(table: pd.DataFrame) -> float:
    """Read the degrees of freedom off a table's t tests, for a jackknife's are not its model's."""
    from scipy.special import ndtr, stdtridf

    if not {"statistic", "p_value"} <= set(table.columns):
        return np.inf
    size, tail = np.abs(table["statistic"].to_numpy(float)), table["p_value"].to_numpy(float) / 2
    telling = (tail > 1e-100) & (tail > (1 + 1e-9) * ndtr(-size))
    if not telling.any():
        return np.inf
    best = np.argmax(np.where(telling, size, 0))
    return float(np.round(stdtridf(tail[best], -size[best]), 4))
