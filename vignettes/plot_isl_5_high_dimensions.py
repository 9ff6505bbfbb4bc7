"""
ISL figures: what goes wrong in high dimensions
===============================================

Figures 6.22 to 6.24 of *An Introduction to Statistical Learning*, which have these numbers in both
editions. All are look-alikes, from simulations of our own. The lasso needs scikit-learn.
"""

# %%
# Figure 6.22, a look-alike
# -------------------------
# With twenty rows, a line cannot pass through every point. With two it must, whatever they are. So
# does any linear model with as many coefficients as rows.
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.linear_model import lars_path

import statdr as sd

rng = np.random.default_rng(4)
line = pd.DataFrame({"x": rng.uniform(-1.5, 1.5, 20)})
line["y"] = 2 + 3 * line["x"] + rng.normal(0, 3, 20)
lines = {n: sd.lm("y ~ x", line.head(n)) for n in (20, 2)}

fig, axes = plt.subplots(1, 2, figsize=(8.5, 3.4), layout="constrained", sharex=True, sharey=True)
for ax, (n, fit) in zip(axes, lines.items(), strict=True):
    ax.plot(line["x"].head(n), line["y"].head(n), "o", color="#0072B2", markersize=4)
    ax.axline((0, fit.coef()["Intercept"]), slope=fit.coef()["x"], color="#D55E00")
    ax.set(xlabel="x", ylabel="y", title=f"n = {n}")

# %%
# Figure 6.23, a look-alike
# -------------------------
# Twenty rows, and up to 19 predictors that have nothing to do with the response. Each one improves
# the fit to the training rows, until it is perfect. The error on new rows goes the other way.
noise = pd.DataFrame(rng.normal(size=(1020, 20)), columns=["y", *(f"x{j}" for j in range(1, 20))])
train, test = noise.head(20), noise.tail(1000)
measures = {}
for p in range(1, 20):
    fit = sd.lm("y ~ .", train.iloc[:, : p + 1])
    missed = test["y"] - fit.predict(test)
    measures[p] = fit.r_squared, np.mean(fit.residuals**2), np.mean(missed**2)
measures = pd.DataFrame(measures, ["R²", "Training MSE", "Test MSE"]).T

fig, axes = plt.subplots(1, 3, figsize=(9.5, 3.1), layout="constrained")
for ax, (name, values) in zip(axes, measures.items(), strict=True):
    ax.plot(values, "o-", color="#0072B2", markersize=3)
    ax.set(xlabel="Number of predictors", ylabel=name, xticks=[1, 5, 10, 15, 19])

# %%
# Figure 6.24, a look-alike
# -------------------------
# The lasso on 100 rows, where 20 predictors matter and the rest are noise. Each box holds the test
# errors of 20 simulations, at a penalty that leaves so many coefficients non-zero. With few
# predictors a light penalty is best. With 2,000, no penalty finds the 20: shrinkage does not make
# noise harmless.
SIZES = {20: [1, 16, 20], 50: [1, 28, 48], 2000: [1, 40, 80]}


def lasso_errors(p):
    beta = np.r_[np.full(20, 0.4), np.zeros(p - 20)]
    x = rng.normal(size=(100, p))
    path = lars_path(x, x @ beta + rng.normal(size=100), method="lasso", max_iter=200)[2]
    first = [np.flatnonzero(np.count_nonzero(path, axis=0) >= size)[0] for size in SIZES[p]]
    # Predictors are independent with variance 1, so this is the exact error on new rows.
    return 1 + np.sum((path[:, first] - beta[:, None]) ** 2, axis=0)


lasso = {p: pd.DataFrame([lasso_errors(p) for _ in range(20)], columns=SIZES[p]) for p in SIZES}

fig, axes = plt.subplots(1, 3, figsize=(9.5, 3.3), layout="constrained", sharey=True)
for ax, (p, errors) in zip(axes, lasso.items(), strict=True):
    ax.boxplot(errors, tick_labels=SIZES[p], widths=0.5)
    ax.set(xlabel="Non-zero coefficients", title=f"p = {p:,}")
limits = axes[0].set(ylabel="Test MSE", ylim=(0, None))
