"""
ISL figures: the directions of PCA and PLS
==========================================

Figures 6.14 to 6.17 and 6.21 of *An Introduction to Statistical Learning*, which have these numbers
in both editions. All are look-alikes. The book's table of population and advertising in 100 cities
is not published, so we simulate one whose first loadings are near the book's 0.839 and 0.544.
"""

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import statdr as sd

rng = np.random.default_rng(3)
along, across = rng.normal(0, 12, 100), rng.normal(0, 2, 100)
cities = pd.DataFrame(
    {"pop": 40 + 0.839 * along + 0.544 * across, "ad": 20 + 0.544 * along - 0.839 * across}
)
NAMES = {"pop": "Population", "ad": "Ad spending"}
BLUE, ORANGE = "#0072B2", "#D55E00"

pc = sd.prcomp("~ pop + ad", cities)
pc.loadings.round(3)

# %%
# Figure 6.14, a look-alike
# -------------------------
# The first component is the direction in which the cities vary most. The second is at right angles
# to it, which shows only because both axes have one scale.


def draw_cities(table, ax=None):
    ax = ax or plt.subplots(figsize=(6.8, 4.4), layout="constrained")[1]
    ax.plot(table["pop"], table["ad"], "o", color=BLUE, markersize=3.5)
    ax.set(xlabel=NAMES["pop"], ylabel=NAMES["ad"], aspect="equal")
    return ax


def draw_direction(ax, direction, **style):
    ax.axline(pc.center, slope=direction["ad"] / direction["pop"], **style)


ax = draw_cities(cities)
draw_direction(ax, pc.loadings["PC1"], color=ORANGE, label="PC1")
draw_direction(ax, pc.loadings["PC2"], color="0.3", linestyle="--", label="PC2")
legend = ax.legend(frameon=False)

# %%
# Figure 6.15, a look-alike
# -------------------------
# Twenty of the cities. The first component is also the line with the least sum of squared
# perpendicular distances to the points. On the right that line is the horizontal axis, and the
# coordinates are the scores.
some = cities.sort_values("pop").iloc[2::5]
feet, turned = pc.reconstruct(1, newdata=some), pc.predict(some)

fig, (left, right) = plt.subplots(1, 2, figsize=(9, 3.4), layout="constrained")
draw_direction(draw_cities(some, left), pc.loadings["PC1"], color=ORANGE)
left.plot([some["pop"], feet["pop"]], [some["ad"], feet["ad"]], color="0.3", linewidth=0.7)
right.axhline(0, color=ORANGE)
right.vlines(turned["PC1"], 0, turned["PC2"], color="0.3", linewidth=0.7)
right.plot(turned["PC1"], turned["PC2"], "o", color=BLUE, markersize=3.5)
limits = right.set(xlabel="PC1", ylabel="PC2", aspect="equal", ylim=(-15, 15))

# %%
# Figure 6.16, a look-alike
# -------------------------
# The first score nearly determines both variables, so one number can stand for the two.


def draw_against(component):
    _, axes = plt.subplots(1, 2, figsize=(8.5, 3.3), layout="constrained")
    for ax, (column, name) in zip(axes, NAMES.items(), strict=True):
        ax.plot(pc.scores[component], cities[column], "o", color=BLUE, markersize=3.5)
        title = f"r = {pc.correlations().loc[column, component]:.3f}"
        ax.set(xlabel=component, ylabel=name, title=title)


draw_against("PC1")

# %%
# Figure 6.17, a look-alike
# -------------------------
# The second score says little about either.
draw_against("PC2")

# %%
# Figure 6.21, a look-alike
# -------------------------
# Partial least squares weighs each predictor by its covariance with the response. These simulated
# sales rise with population and, at a given population, fall with advertising. So the first PLS
# direction leans further towards population than the first principal component does.
cities["sales"] = 50 + 3 * cities["pop"] - 3.5 * cities["ad"] + rng.normal(0, 3, 100)
pls = sd.plsr("sales ~ pop + ad", cities, ncomp=1)

ax = draw_cities(cities)
draw_direction(ax, pls.loading_weights.iloc[:, 0], color=ORANGE, label="First PLS direction")
draw_direction(ax, pc.loadings["PC1"], color="0.3", linestyle=":", label="PC1")
legend = ax.legend(frameon=False)
