"""
ISL figures: principal component regression
===========================================

Figures 6.18 to 6.20 of *An Introduction to Statistical Learning*, which have these numbers in both
editions. The first two are look-alikes, from simulations of our own with the book's 50 rows and 45
predictors. The ridge and lasso fits need scikit-learn.
"""

# %%
# Each simulation keeps its predictors and draws the response 50 times, with noise of variance 1.
# ``cbind`` lets one call of ``pcr`` fit all 50. At 500 new points, the squared bias is the squared
# error of the average prediction, and the variance is the spread about that average. The test error
# is their sum plus the noise.
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from sklearn.linear_model import Lasso, Ridge

import statdr as sd

rng = np.random.default_rng(1)
STYLE = {"Squared bias": "#222222", "Variance": "#009E73", "Test MSE": "#CC79A7"}


def predictors(mixing):
    """Return the training rows and the new ones."""
    return [pd.DataFrame(rng.normal(size=(n, 45)) @ mixing).add_prefix("x") for n in (50, 500)]


def simulate(x, new, beta):
    """Return `x`, its responses, the `new` rows and their true means."""
    y = pd.DataFrame(rng.normal(size=(50, 50))).add(x @ beta, axis=0).add_prefix("y")
    return x, y, new, (new @ beta).to_numpy()


def errors(predictions, mean):
    predictions = np.asarray(predictions)
    variance = predictions.var(axis=1, ddof=1).mean()
    bias = np.mean((predictions.mean(axis=1) - mean) ** 2) - variance / 50  # Less its own noise.
    return dict(zip(STYLE, (bias, variance, bias + variance + 1), strict=True))


def pcr_errors(x, y, new, mean):
    fit = sd.pcr(f"cbind({', '.join(y.columns)}) ~ .", x.join(y))
    sizes = pd.RangeIndex(1, 46, name="Number of components")
    return pd.DataFrame([errors(fit.predict(new, ncomp=k), mean) for k in sizes], sizes)


def draw(curves, ax, title, **style):
    curves.plot(ax=ax, color=STYLE, title=title, ylabel="Mean squared error", legend=False, **style)
    ax.axhline(1, color="0.6", linestyle="--", linewidth=0.8)
    ax.set_ylim(bottom=0)


# %%
# Figure 6.18, a look-alike
# -------------------------
# More components lower the bias and raise the variance, and all 45 give least squares. These
# predictors are independent, so the first components have no special claim on the response, and PCR
# does best only with many of them. The dashed line is the noise, which no method can beat.
dense = pcr_errors(*simulate(*predictors(np.eye(45)), rng.normal(0, 0.4, 45)))
sparse = pcr_errors(*simulate(*predictors(np.eye(45)), np.r_[2.5, 2.5, np.zeros(43)]))

fig, (left, right) = plt.subplots(1, 2, figsize=(8.5, 3.6), layout="constrained")
draw(dense, left, "All 45 predictors matter")
draw(sparse, right, "Two predictors matter")
legend = left.legend(frameon=False)

# %%
# Figure 6.19, a look-alike
# -------------------------
# Now the response depends only on the first five principal components. The bias of PCR
# collapses at five components, and it does a little better than ridge regression or the lasso.
# Their shrinkage factor is the length of their coefficients over that of least squares.
directions = np.linalg.qr(rng.normal(size=(45, 45))).Q
spreads = np.r_[6, 5.5, 5, 4.5, 4, np.ones(40)]
x, new = predictors(spreads[:, None] * directions)
x, y, new, mean = simulate(x, new, 0.3 * sd.prcomp(x, rank=5).loadings.sum(axis=1))
five = pcr_errors(x, y, new, mean)


def shrunk_errors(model, penalties):
    length = np.linalg.norm(Ridge(alpha=0).fit(x, y).coef_, axis=1).mean()
    rows = {}
    for alpha in penalties:
        model.set_params(alpha=alpha).fit(x, y)
        rows[np.linalg.norm(model.coef_, axis=1).mean() / length] = errors(model.predict(new), mean)
    return pd.DataFrame(rows).T.rename_axis("Shrinkage factor")


ridge = shrunk_errors(Ridge(), np.geomspace(2e4, 1e-3, 30))
lasso = shrunk_errors(Lasso(warm_start=True, max_iter=100_000), np.geomspace(6, 2e-4, 30))

fig, (left, right) = plt.subplots(1, 2, figsize=(8.5, 3.6), layout="constrained", sharey=True)
draw(five, left, "PCR")
draw(lasso, right, "Lasso (solid) and ridge (dotted)")
draw(ridge, right, "Lasso (solid) and ridge (dotted)", linestyle=":")
left.legend(frameon=False)
least = {"PCR": five, "Ridge": ridge, "Lasso": lasso}
pd.DataFrame({name: curves[["Test MSE"]].min() for name, curves in least.items()}).round(2)

# %%
# Figure 6.20, the book's data
# ----------------------------
# PCR of ``Balance`` in ``Credit``: the standardised coefficients, and the error of ten-fold
# cross-validation on our own folds. The error stays high until ten components of the eleven, so
# there is almost no reduction to be had.
credit = sd.pcr("Balance ~ .", sd.data("Credit"), scale=True, validation="CV")

fig, (left, right) = plt.subplots(1, 2, figsize=(10, 4), layout="constrained")
credit.coefplot(paths=True, ax=left)
ax = credit.validationplot("MSEP", ax=right)
