"""lm and glm against R's recorded answers, and NIST's certified ones."""

import numpy as np
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

import statdr as sd
from tests.support import assert_close, oracle

R = oracle("linear")
CASES = [(kind, name) for kind in ("lm", "glm") for name in R[kind]]
LINKS = {"probit": sm.families.links.Probit, "log": sm.families.links.Log}


def fitted(kind, name):
    case = R[kind][name]["case"]
    data, options = sd.data(case["table"]), {"weights": case["weights"]}
    if kind == "glm":
        options["family"] = family = case["family"]
        if case["link"]:
            options["family"] = getattr(sm.families, family.title())(LINKS[case["link"]]())
    fit = getattr(sd, kind)(case["formula"], data, **options)
    return fit, R[kind][name], data.loc[fit.fitted.index[:6]]


def each(ours, theirs, rtol=1e-8):
    assert_allclose(np.asarray(ours, dtype=float), np.array(theirs, dtype=float), rtol=rtol)


def same_table(ours, theirs, tol=1e-8):
    assert ours.columns.tolist() == theirs["names"]
    assert_close(ours, theirs["values"], tol)


@pytest.mark.parametrize(("kind", "name"), CASES)
def test_inference(kind, name):
    fit, r, _ = fitted(kind, name)
    each(fit.coef(), r["coef"])
    table = fit.coef_table().dropna()
    each(table.iloc[:, :3], np.array(r["table"])[:, :3])
    assert_close(table["p_value"], np.array(r["table"])[:, 3], 1e-6)
    each([fit.deviance, fit.df_residual, fit.loglik, fit.aic, fit.bic], r["criteria"])
    same_table(fit.anova(), r["anova"], 1e-8 if kind == "lm" else 1e-6)
    for cov_type, errors in r["robust"].items():
        each(fit.coef_table(cov_type=cov_type)["std_error"].dropna(), errors, 1e-7)
    groups = np.arange(1, fit.nobs + 1) % 7
    each(fit.coef_table(groups=groups)["std_error"].dropna(), r["cluster"], 1e-7)
    if "vif" in r:
        each(fit.vif(), r["vif"])
    each(fit.model.params, table["estimate"])
    each(fit.model.bse, table["std_error"])
    assert_close(fit.model.pvalues, table["p_value"], 1e-6)
    assert table.index[0] in str(fit.model.summary())
    assert fit.summary().coefficients.equals(fit.coef_table())


@pytest.mark.parametrize(("kind", "name"), CASES)
def test_rows(kind, name):
    fit, r, new = fitted(kind, name)
    columns = [fit.fitted, fit.residuals, fit.resid("pearson"), fit.resid("working")]
    assert_close(np.column_stack([*columns, fit.influence()])[:6], r["rows"])
    if kind == "lm":
        for interval in ("confidence", "prediction"):
            each(fit.predict(new, interval=interval), r[interval])
    else:
        for type in ("link", "response"):
            each(fit.predict(new, type=type, se_fit=True), r[type])


@pytest.mark.parametrize("name", R["lm"])
def test_lm_statistics(name):
    fit, r, _ = fitted("lm", name)
    row = fit.glance()[["sigma", "r_squared", "adj_r_squared", "statistic"]].iloc[0]
    each(row.dropna(), r["fit"])
    each(fit.coef_table(level=0.9)[["conf_low", "conf_high"]], r["limits"])
    assert fit.model.rsquared == pytest.approx(fit.r_squared)
    assert fit.model.llf == pytest.approx(fit.loglik)


@pytest.mark.parametrize("name", R["glm"])
def test_glm_statistics(name):
    fit, r, _ = fitted("glm", name)
    each([fit.null_deviance, fit.df_null, fit.dispersion], r["null"])
    assert fit.converged
    assert fit.model.deviance == pytest.approx(fit.deviance)


@pytest.mark.parametrize("family", ["lm", "poisson", "Gamma"])
def test_between_models(family):
    function, options = (sd.lm, {}) if family == "lm" else (sd.glm, {"family": family})
    first, *rest = (function(f, sd.data("mtcars"), **options) for f in R["between"]["formulas"])
    same_table(first.anova(*rest), R["between"][family], 1e-6)


@pytest.mark.parametrize("r", R["multinomial"], ids=lambda r: r["table"])
def test_multinomial(r):
    fit = sd.glm(r["formula"], sd.data(r["table"]), family="multinomial")
    assert_close(fit.coef(), r["coef"], 1e-6)
    assert_close(fit.coef_table()["std_error"], r["errors"], 1e-6)
    assert_close(fit.fitted[:6], r["fitted"], 1e-6)
    each([fit.deviance, fit.aic], [r["deviance"], r["aic"]])
    each(fit.model.bse.to_numpy().ravel("F"), fit.coef_table()["std_error"])
    each(fit.null_deviance, -2 * fit.model.llnull, 1e-6)


@pytest.mark.parametrize("copies", [1, 5000])
def test_longley_has_ten_digits(copies):
    estimates, errors = zip(
        (-3482258.63459582, 890420.383607373),
        (15.0618722713733, 84.9149257747669),
        (-0.358191792925910e-01, 0.334910077722432e-01),
        (-2.02022980381683, 0.488399681651699),
        (-1.03322686717359, 0.214274163161675),
        (-0.511041056535807e-01, 0.226073200069370),
        (1829.15146461355, 455.478499142212),
        strict=True,
    )
    data = sm.datasets.longley.load_pandas().data
    fit = sd.lm("TOTEMP ~ .", data.iloc[np.tile(np.arange(16), copies)])
    each(fit.coef(), estimates, 1e-10)
    each(fit.coef_table()["std_error"] * np.sqrt(fit.df_residual / 9), errors, 1e-10)
    each(fit.r_squared, 0.995479004577296, 1e-12)
