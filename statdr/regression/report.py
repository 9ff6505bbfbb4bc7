"""The blocks of a summary."""

from dataclasses import replace

import numpy as np
import pandas as pd

from statdr.base.checks import counted
from statdr.numerics.division import ratio
from statdr.regression.held_out import Validation
from statdr.regression.least_squares import LeastSquares
from statdr.regression.measures import TITLES
from statdr.regression.models import Models
from statdr.tables import Table, coefficient_table, fixed, significant

MOST = 30
"""The most sizes, or components, to print."""


def validation(models: Models, found: Validation | None) -> list[Table | str]:
    """Return the cross-validated errors by size, and the size that they choose."""
    if found is None:
        return []
    if found.adjusted is None:
        title, rows = "", {TITLES[name]: curve[0] for name, curve in found.curves.items()}
    else:
        errors = np.sqrt(np.maximum([found.cv, found.adjusted], 0))
        title, rows = ": RMSEP", {}
        for j, response in enumerate(models.equations):
            for i, name in enumerate(("CV", "adjCV")):
                rows[name if errors.shape[1] == 1 else f"{response} {name}"] = errors[i, j]
    caption = f"VALIDATION{title}\nCross-validated using {found.describe()}."
    table = pd.DataFrame(rows).T
    style = fixed(4) if "error" in found.curves else significant()
    near, best = (found.choose(method, found.measure) for method in ("onesigma", "min"))
    return [
        Table("validation", table, caption, style, {}, _headers(models), MOST + 1),
        f"{TITLES[found.measure]} is best with {counted(best, 'component')}, and within one "
        f"standard error of that with {near}.",
    ]


def variance(models: Models, size: int) -> list[Table]:
    """Return the shares that the components explain: together, and then each alone."""
    path, labels = models.path, list(models.equations)
    if models.problem.outcome is not None and models.problem.outcome.y.ndim == 2:
        labels = list(models.problem.outcome.classes)  # type: ignore[arg-type]
    spread = models.total.squares[len(path.center) :]
    of_y = ratio(path.squares[:, None] * path.slopes**2, spread)
    shares = 100 * np.column_stack([models.explained / path.total, of_y])
    sizes = range(1, models.sizes + 1)
    together = pd.DataFrame(shares[: models.sizes].cumsum(axis=0).T, ["X", *labels], sizes)
    if not isinstance(models, LeastSquares):
        together = together.iloc[:1]
    # A few components past the last one kept show what the model has missed.
    count = min(len(shares), max(size + 2, 5))
    alone = pd.DataFrame(shares[:count], models.names(count), ["X", *labels])
    caption = "Each component's % of X, and of the response (its squared correlation):"
    headers = _headers(models)
    return [
        Table("variance", together, "TRAINING: % variance explained", fixed(2), {}, headers, MOST),
        Table("association", alone, caption, fixed(2), most=MOST),
    ]


def components(tests: pd.DataFrame, df: float) -> Table:
    """Return the tests of the components."""
    test = "t" if np.isfinite(df) else "z"
    return coefficient_table("components", tests, "Regression on the components:", test)


def statistics(models: Models, size: int, *, test: bool) -> str | None:
    """Return R's lines on the whole model. The F `test` needs components that can be fixed."""
    from scipy.special import fdtrc

    found = models.statistics(size)
    df = found["df_residual"]
    if "deviance" in found:
        lines = [
            f"Null deviance: {found['null_deviance']:.5g} on {found['df_null']} DF",
            f"Residual deviance: {found['deviance']:.5g} on {df} DF",
        ]
        if models.problem.family.has_dispersion:
            lines.append(f"Dispersion: {found['dispersion']:.4g}")
        return "\n".join(lines)
    if "sigma" not in found or not df or models.problem.supervised:
        return None
    text, share = f"Residual standard error: {found['sigma']:.4g} on {df} DF", found["r_squared"]
    if not (size and share < 1):
        return text
    adjusted, f = 1 - (1 - share) * (df + size) / df, share / (1 - share) * df / size
    text += f"\nMultiple R-squared: {share:.4g}, Adjusted R-squared: {adjusted:.4g}"
    if test:
        text += f"\nF-statistic: {f:.4g} on {size} and {df} DF, p-value: {fdtrc(size, df, f):.4g}"
    return text


def coefficients(models: Models, size: int, tests: pd.DataFrame, test: str, ratios: bool) -> Table:
    """Return the tests of the predictors. Of many, only the strongest are printed."""
    what = "Exponentiated coefficients" if ratios else "Coefficients"
    caption = f"{what} of the predictors, per unit ({counted(size, 'component')})"
    table = coefficient_table("coefficients", tests, f"{caption}:", test)
    if ratios:
        table = replace(table, headers={**table.headers, "std_error": "SE of log"})
    rows = np.arange(len(tests))
    if models.problem.keep is not None:
        rows = np.flatnonzero(np.tile(np.append(True, models.path.used), len(models.equations)))
        caption += ", those that screening kept"
    if len(rows) > table.most:
        strength = np.nan_to_num(np.abs(tests["statistic"].to_numpy()[rows]))
        strength[rows % (len(models.path.used) + 1) == 0] = np.inf  # The intercepts.
        caption += f";\nthe {MOST} strongest of {len(rows):,}, all of which are in .coefficients"
        rows = np.sort(rows[np.argsort(-strength, kind="stable")[:MOST]])
    assert table.shown is not None
    return replace(table, caption=f"{caption}:", shown=table.shown.iloc[rows])


def note(models: Models, size: int, method: str, cov_type: str | None, nboot: int) -> str:
    """Say where the standard errors come from, and what the tests mean."""
    problem = models.problem
    source = {
        "conditional": "conditional on the components" + (f" ({cov_type})" if cov_type else ""),
        "jackknife": f"jackknife over {models.segments.unstratified.describe()}",
        "bootstrap": f"bootstrap, {counted(nboot, 'sample')} of the rows",
    }[method]
    text = f"Standard errors: {source}."
    if not models.is_full(size):
        text += " The tests are of the shrunken coefficients, not of those of the full model."
        if method == "conditional":
            text += " They take the loadings as known, and so can find noise significant."
    if method == "bootstrap" and len(models.path.used) > models.total.count:
        text += " With more predictors than rows, the bootstrap can find noise significant."
    if problem.supervised:
        text += " The response chose the components, so tests of them would be invalid."
    if problem.keep is not None:
        text += (
            f" Screening looked at {len(models.path.used):,} predictors: correct for that many "
            "tests, not for those kept."
        )
    return text


def _headers(models: Models) -> dict:
    return {0: "(Intercept)"} | {k: f"{k} comps" for k in range(1, models.sizes + 1)}
