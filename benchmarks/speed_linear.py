"""lm, glm and count_terms. Each fit is timed with its table of coefficients."""

from functools import partial

import numpy as np
import pandas as pd
import patsy
import statsmodels.api as sm
import statsmodels.formula.api as smf
from sklearn.linear_model import LogisticRegression

import statdr as sd
from benchmarks.harness import R, case, table, with_response


def spelt(data):
    return "y ~ " + " + ".join(data.columns.drop("y"))


def least_squares(data, formula=None):
    formula = formula or spelt(data)
    peers = {"statsmodels formula": lambda: smf.ols(formula, data).fit().pvalues}
    return lambda: sd.lm(formula, data).coef_table(), peers


@case("lm(), 1,000,000 x 20")
def tall():
    return least_squares(with_response(table(1_000_000, 20)))


@case("lm(), 1,000,000 rows with a factor and an interaction")
def mixed():
    data = with_response(table(1_000_000, 4))
    data["g"] = pd.Categorical.from_codes(np.arange(len(data)) % 6, list("abcdef"))
    return least_squares(data, "y ~ x0 * g + x1 + x2 + I(x3 ** 2)")


@case("lm(), 1,000,000 x 20 with an aliased column")
def aliased():
    data = with_response(table(1_000_000, 19))
    return least_squares(data.assign(total=data["x0"] + data["x1"]))


@case("lm(), mtcars")
def small():
    return least_squares(sd.data("mtcars").rename(columns={"mpg": "y"}))


@case("lm().predict, 1,000,000 x 20")
def predict():
    data = with_response(table(1_000_000, 20))
    ours, theirs = sd.lm("y ~ .", data[:1000]), smf.ols(spelt(data), data[:1000]).fit()
    return partial(ours.predict, data), {"statsmodels formula": partial(theirs.predict, data)}


def generalised(family, n, p):
    data = with_response(table(n, p))
    z = (data["y"] - data["y"].mean()) / data["y"].std()
    x, formula = data.drop(columns="y"), spelt(data)
    if family == "poisson":
        data["y"] = np.random.default_rng(0).poisson(np.exp(z / 2))
    else:
        data["y"] = np.digitize(z, [0] if family == "binomial" else [-0.7, 0, 0.7])
    if family == "multinomial":
        peers = {"statsmodels": lambda: smf.mnlogit(formula, data).fit(disp=0).pvalues}
    else:
        kind, model = (
            (sm.families.Binomial(), smf.logit)
            if family == "binomial"
            else (sm.families.Poisson(), smf.poisson)
        )
        peers = {
            "statsmodels GLM": lambda: smf.glm(formula, data, family=kind).fit().pvalues,
            "statsmodels Newton": lambda: model(formula, data).fit(disp=0).pvalues,
        }
    if family != "poisson" and n > 1000:
        exact = LogisticRegression(C=np.inf, solver="newton-cholesky", tol=1e-10)
        peers["scikit-learn, with no tests"] = lambda: exact.fit(x, data["y"])
    return lambda: sd.glm(formula, data, family=family).coef_table(), peers


for _family, _n, _p in [
    ("binomial", 200_000, 20),
    ("binomial", 300, 10),
    ("poisson", 200_000, 20),
    ("multinomial", 50_000, 20),
]:
    case(f"glm(), {_family}, {_n:,} x {_p}")(partial(generalised, _family, _n, _p))


@case("count_terms(), order 3 of 23 columns")
def counting():
    data = with_response(table(100, 23))
    formula = f"y ~ ({' + '.join(data.columns[:-1])}) ** 3"
    peers = {
        "patsy": lambda: len(patsy.ModelDesc.from_formula(formula).rhs_termlist),
        "R terms": R(
            "stats",
            "terms(y ~ .^3, data = d)",
            {"m": data},
            "d <- data.frame(y = m[, 24], m[, -24])",
        ),
    }
    return lambda: sd.count_terms("y ~ .^3", data), peers
