"""How often each test calls a column of pure noise significant at 5%."""

import numpy as np
import pandas as pd
from scipy.stats import norm

import statdr as sd

RUNS, NBOOT = 240, 50


def conditional(fit):
    """Map statsmodels' covariance back, which coef_table refuses to do for a supervised fit."""
    back = fit.projection.div(fit.scale, axis=0)
    covariance = fit.model.cov_params().iloc[1:, 1:]
    errors = np.sqrt(((back @ covariance) * back).sum(axis=1))
    return pd.Series(2 * norm.sf((fit.coef()[1:] / errors).abs()), errors.index)


def p_values(fit, run):
    resampled = {
        method: fit.coef_table(method=method, nboot=NBOOT, seed=run)["p_value"]
        for method in ("jackknife", "bootstrap")
    }
    return pd.DataFrame({"conditional": conditional(fit), **resampled})


def added_column(fitter, table, response, **options):
    data, rng, found = sd.data(table).dropna(), np.random.default_rng(0), []
    for run in range(RUNS):
        noisy = data.assign(noise=rng.standard_normal(len(data)))
        fit = fitter(f"{response} ~ .", noisy, scale=True, seed=run, **options)
        found.append(p_values(fit, run).loc["noise"])
    return pd.DataFrame(found)


def wide(fitter, **options):
    """Return the tests of the noise columns, 195 of 200, and which of them the fit used."""
    rng, found, used = np.random.default_rng(0), [], []
    for run in range(RUNS // 8):
        x = rng.standard_normal((60, 200))
        x[:, :5] += (signal := rng.standard_normal(60))[:, None]
        data = pd.DataFrame(x).add_prefix("x").assign(y=signal + rng.standard_normal(60))
        fit = fitter("y ~ .", data, scale=True, ncomp=2, seed=run, **options)
        noise = data.columns[5:200]
        found.append(p_values(fit, run).loc[noise])
        used += noise.isin(fit.screened).tolist()
    return pd.concat(found), np.array(used)


def show(name, tests):
    rates = " | ".join(f"{rate:.1%}" for rate in (tests < 0.05).mean())
    print(f"| {name} | {rates} |", flush=True)


def main():
    print("| Fit | Conditional | Jackknife | Bootstrap |\n|---|--:|--:|--:|")
    for fitter, sizes in ((sd.pcr, (1, 5, 10, 20)), (sd.plsr, (1, 3))):
        for size in sizes:
            tests = added_column(fitter, "Hitters", "Salary", ncomp=size)
            show(f"Hitters, `{fitter.__name__}`, `ncomp={size}`", tests)
    for size in (1, 5):
        tests = added_column(sd.pcr, "Heart", "AHD", ncomp=size, family="binomial")
        show(f"Heart, logistic `pcr`, `ncomp={size}`", tests)
    show("60 x 200, `plsr`, `ncomp=2`", wide(sd.plsr)[0])
    tests, used = wide(sd.pcr, screen=20)
    show("60 x 200, `pcr`, `ncomp=2`, `screen=20`", tests)
    show("The same, of the noise columns that were kept", tests[used])


if __name__ == "__main__":
    main()
