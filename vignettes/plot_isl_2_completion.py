"""
ISL figures: matrix completion
==============================

Figures 12.5 and 12.6 of *An Introduction to Statistical Learning*, second edition. The first
edition does not cover this subject.

The experiment hides one of the four standardised values of ``USArrests`` in each of 20 states, and
recovers them by the book's Algorithm 12.1: fill the holes with column means, approximate the table
with one component, copy the approximation into the holes, and repeat.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import statdr as sd

arrests = sd.data("USArrests")
truth = (arrests - arrests.mean()) / arrests.std()


def complete(rows, columns):
    """Hide these cells. Return the fit, and the cells' true and imputed values."""
    holed = truth.to_numpy(copy=True)
    holed[rows, columns] = np.nan
    holed = pd.DataFrame(holed, truth.index, truth.columns)
    fit = sd.imputePCA(holed, ncp=1, center=False, scale=False, method="EM")
    tables = {"true": truth, "imputed": fit.completeObs}
    cells = {name: table.to_numpy()[rows, columns] for name, table in tables.items()}
    return fit, pd.DataFrame(cells, truth.index[rows])


# %%
# Figure 12.5, the book's data
# ----------------------------
# The hidden cells are those of the book's R lab, so the points need not be those of the printed
# figure. True and imputed values have a correlation of 0.65.
rows = np.array([36, 46, 41, 33, 37, 4, 24, 11, 19, 45, 0, 42, 49, 22, 1, 43, 9, 25, 20, 31])
columns = np.array([2, 0, 1, 3, 1, 1, 2, 2, 3, 2, 1, 0, 2, 0, 2, 2, 3, 1, 1, 2])
_, lab = complete(rows, columns)

fig, ax = plt.subplots(figsize=(6.4, 5.2), layout="constrained")
ax.axline((0, 0), slope=1, color="0.6", linestyle="--", linewidth=0.8)
for variable, cells in lab.groupby(truth.columns[columns]):
    ax.scatter(cells["true"], cells["imputed"], label=variable)
ax.set(xlabel="Original value", ylabel="Imputed value", aspect="equal")
ax.legend(frameon=False, loc="center left", bbox_to_anchor=(1, 0.5))
print(f"Correlation: {lab['true'].corr(lab['imputed']):.4f}")

# %%
# Figure 12.6, the book's data
# ----------------------------
# The same with 100 random sets of hidden cells, which are ours and not the book's. Each point is a
# mean over the runs, with a bar of one standard deviation either way. Single cells are recovered
# only roughly, but the first component hardly moves.
rng = np.random.default_rng(1)
full = sd.prcomp(truth)
scores, loadings, correlations = [], [], []
for _ in range(100):
    fit, cells = complete(rng.choice(50, 20, replace=False), rng.integers(4, size=20))
    scores.append(fit.scores["PC1"])
    loadings.append(fit.loadings["PC1"])
    correlations.append(cells["true"].corr(cells["imputed"]))
scores, loadings = pd.DataFrame(scores), pd.DataFrame(loadings)

fig, (left, right) = plt.subplots(1, 2, figsize=(8.5, 4.2), layout="constrained")
for ax, name, true, runs in (
    (left, "score", full.scores["PC1"], scores),
    (right, "loading", full.loadings["PC1"], loadings),
):
    ax.axline((0.4, 0.4), slope=1, color="0.6", linestyle="--", linewidth=0.8)
    ax.errorbar(true, runs.mean(), runs.std(), fmt="o", markersize=3, linewidth=0.8)
    ax.set(xlabel=f"True PC1 {name}", ylabel=f"PC1 {name} after imputation")
for variable, x in full.loadings["PC1"].items():
    side = -1 if variable in ("Murder", "Assault") else 1
    place = {"xytext": (5 * side, -9 * side - 3), "ha": "left" if side > 0 else "right"}
    right.annotate(variable, (x, loadings[variable].mean()), textcoords="offset points", **place)
print(f"Correlation: mean {np.mean(correlations):.2f}, sd {np.std(correlations, ddof=1):.2f}")

# %%
# Algorithm 12.1 is ``imputePCA`` with its safeguards off. By default it also re-estimates
# the means and scales, shrinks each component against noise, and chooses the rank by
# cross-validation: see :doc:`../methods/imputation`.
