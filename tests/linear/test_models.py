"""The solver and the statsmodels results built around it, against statsmodels' own fits."""

import pickle

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from numpy.testing import assert_allclose

from statdr.linear import wrapping
from statdr.linear.families import read_family
from statdr.linear.irls import dispersion, fit_glm
from statdr.linear.outcome import Outcome

rng = np.random.default_rng(0)
N = 80
X = pd.DataFrame(rng.normal(size=(N, 3)), columns=["Intercept", "a", "b"]).assign(Intercept=1.0)
ETA = X.to_numpy() @ [0.3, 0.5, -0.4]
W = rng.uniform(0.5, 2, N)
Y = pd.Series(ETA + rng.normal(size=N), name="y")
LINKS = sm.families.links


def same(ours, theirs, names, rtol=1e-7):
    ours = pickle.loads(pickle.dumps(ours))
    for name in names.split():
        assert_allclose(getattr(ours, name), getattr(theirs, name), rtol=rtol, err_msg=name)
    assert "Intercept" in str(ours.summary())


@pytest.mark.parametrize("weights", [None, W])
def test_least_squares_results(weights):
    theirs = (sm.OLS(Y, X) if weights is None else sm.WLS(Y, X, weights)).fit()
    root = np.linalg.cholesky(theirs.normalized_cov_params)
    shared = "params bse pvalues nobs rsquared rsquared_adj fvalue llf aic bic condition_number"
    ours = wrapping.least_squares_results(Y, X, weights, theirs.params.to_numpy(), root)
    same(ours, theirs, shared + " HC3_se resid")
    bare = wrapping.results_from_sums(
        theirs.params,
        root,
        response="y",
        count=N,
        residual_squares=theirs.ssr,
        total_squares=theirs.centered_tss,
        log_weights=0 if weights is None else np.log(weights).sum(),
    )
    same(bare, theirs, shared)
    assert bare.summary().tables[1].as_text() == theirs.summary().tables[1].as_text()
    assert f"{theirs.rsquared:.3f}" in str(bare.summary())
    assert "Durbin" not in str(bare.summary())
    assert_allclose(bare.get_prediction(X).se_mean, theirs.get_prediction(X).se_mean)
    with pytest.raises(ValueError, match="does not hold its rows"):
        bare.get_robustcov_results("HC0")


@pytest.mark.parametrize(
    ("family", "y"),
    [
        (sm.families.Binomial(), Y > 0),
        (sm.families.Binomial(LINKS.Probit()), Y > 0),
        (sm.families.Poisson(), rng.poisson(np.exp(ETA))),
        (sm.families.Gamma(LINKS.Log()), rng.gamma(3, np.exp(ETA))),
        (sm.families.NegativeBinomial(alpha=0.5), rng.poisson(np.exp(ETA))),
    ],
)
@pytest.mark.parametrize("cov_type", ["nonrobust", "HC0"])
def test_glm_results(family, y, cov_type):
    y, offset = np.asarray(y, dtype=float), np.linspace(0, 0.5, N)
    theirs = sm.GLM(y, X, family, offset, var_weights=W).fit(tol=1e-14, cov_type=cov_type)
    family, outcome = read_family(family), Outcome(y, W, offset)
    solution = fit_glm(family, X.to_numpy(), outcome)
    scale = dispersion(family, outcome, solution)
    ours = wrapping.glm_results(
        family, outcome, X, solution, scale, response="y", cov_type=cov_type
    )
    same(ours, theirs, "params bse deviance null_deviance llf df_resid fittedvalues", 1e-6)
    assert solution.complaint is None
    assert fit_glm(family, X.to_numpy(), outcome, solution.coefficients).iterations == 1


@pytest.mark.parametrize("cov_type", ["nonrobust", "HC0"])
def test_multinomial_results(cov_type):
    codes = np.digitize(Y, [-0.3, 0.8])
    theirs = sm.MNLogit(codes, X).fit(disp=False, cov_type=cov_type)
    family = read_family("multinomial")
    outcome = Outcome(np.eye(3)[codes], np.ones(N), classes=pd.Index(["z", "y", "x"]))
    solution = fit_glm(family, X.to_numpy(), outcome)
    ours = wrapping.glm_results(family, outcome, X, solution, 1, response="y", cov_type=cov_type)
    same(ours, theirs, "params bse llf llnull aic df_resid")
    assert_allclose(ours.predict(X), family.mean(solution.eta))


@pytest.mark.parametrize("rare", [2, 4000])
@pytest.mark.parametrize("name", ["binomial", "poisson", "multinomial"])
def test_many_rows_start_from_a_sample(name, rare):
    rng = np.random.default_rng(1)
    x = np.c_[np.ones(20_000), rng.normal(size=20_000), np.arange(20_000) < rare]
    y = (x[:, 1] > rng.logistic(size=20_000)).astype(float)
    y[:2] = 0, 1
    theirs = (sm.Poisson if name == "poisson" else sm.Logit)(y, x).fit(disp=False)
    outcome = Outcome(np.c_[1 - y, y] if name == "multinomial" else y, np.ones(20_000))
    ours = fit_glm(read_family(name), np.linalg.qr(x)[0], outcome)
    assert ours.converged
    assert_allclose(ours.eta.ravel(), x @ theirs.params, atol=1e-9)
