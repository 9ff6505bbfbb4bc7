"""
ISL figures: principal components
=================================

Figures 12.1 to 12.4, 12.17 and 12.18 of *An Introduction to Statistical Learning*, second edition.
The first edition's numbers are in brackets. Each heading says whether the figure is drawn from the
book's data or is a look-alike, made from a simulation of our own.
"""

# %%
# Figure 12.1 (10.1), the book's data
# -----------------------------------
# The biplot of the standardised ``USArrests``. A component's sign is arbitrary, and ``flip(2)``
# gives the second the book's. ``scale=0`` draws scores and loadings as they are.
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import statdr as sd

arrests = sd.data("USArrests")
scaled = sd.prcomp("~ .", arrests, scale=True).flip(2)
ax = scaled.biplot(scale=0)

# %%
# The arrows end at the loadings of Table 12.1 (10.1). The three crimes share the first component,
# and the urban share of the population has most of the second.
scaled.loadings[["PC1", "PC2"]]

# %%
# Figure 12.2 (10.2), a look-alike
# --------------------------------
# Ninety points in three dimensions. Of all planes, that of the first two components passes closest
# to them. ``reconstruct(2)`` gives each point's foot on the plane, and the scores are the
# coordinates of that foot within it.
rng = np.random.default_rng(1)
group = np.repeat(["a", "b", "c"], 30)
centres = np.repeat([[-1.0, -0.4, -0.5], [0.9, -0.6, 0.1], [0.1, 1.0, 0.4]], 30, axis=0)
cloud = pd.DataFrame(centres + rng.normal(0, 0.25, (90, 3)), columns=["x", "y", "z"])
plane = sd.prcomp(cloud)
feet = plane.reconstruct(2)

fig = plt.figure(figsize=(9.5, 4.4), layout="constrained")
ax = fig.add_subplot(121, projection="3d", xlabel="x", ylabel="y", zlabel="z", elev=24, azim=-62)
grid = np.stack(np.meshgrid(*[np.linspace(-1.7, 1.7, 9)] * 2), axis=-1)
sheet = grid @ plane.loadings[["PC1", "PC2"]].to_numpy().T + plane.center.to_numpy()
ax.plot_wireframe(*sheet.T, color="0.7", linewidth=0.5)
for ends in np.stack([cloud, feet], axis=-1):
    ax.plot(*ends, color="0.3", linewidth=0.5)
ax.scatter(*cloud.T.to_numpy(), c=np.repeat(["#0072B2", "#D55E00", "#009E73"], 30), s=12)
ax.locator_params(nbins=4)
ax.set_box_aspect(None, zoom=0.88)
ax = plane.scoreplot(color=group, labels=False, ax=fig.add_subplot(122))

# %%
# Figure 12.3 (10.4), the book's data
# -----------------------------------
# The first component of ``USArrests`` explains 62.0% of the variance, and the second 24.7%.
fig, (left, right) = plt.subplots(1, 2, figsize=(8.5, 3.4), layout="constrained")
scaled.screeplot("pve", ax=left)
ax = scaled.screeplot("cumulative", ax=right)

# %%
# Figure 12.4 (10.3), the book's data
# -----------------------------------
# Unscaled, each variable counts by its variance. ``Assault`` has by far the largest, so it takes
# the first component for itself, and ``UrbanPop`` the second.
unscaled = sd.prcomp("~ .", arrests).align(scaled)

fig, (left, right) = plt.subplots(1, 2, figsize=(9.5, 4.9), layout="constrained")
scaled.biplot(scale=0, labels=False, ax=left).set_title("Scaled")
unscaled.biplot(scale=0, labels=False, ax=right).set_title("Unscaled")
arrests.var().round(1).to_frame("variance").T

# %%
# Figure 12.17 (10.15), the book's data
# -------------------------------------
# The 64 cell lines of ``NCI60`` on the first three components of 6,830 standardised genes. Lines of
# one cancer type tend to lie together, though the components never saw the types. An axis may be
# the mirror image of the book's.
nci = sd.data("NCI60")
genes = sd.prcomp(nci, scale=True)
ax = genes.scoreplot((1, 2), color=nci.index, labels=False)

# %%
ax = genes.scoreplot((1, 3), color=nci.index, labels=False)

# %%
# Figure 12.18 (10.16), the book's data
# -------------------------------------
# The scree plot bends after about seven components, which together explain 38.5% of the variance.
fig, (left, right) = plt.subplots(1, 2, figsize=(8.5, 3.4), layout="constrained")
genes.screeplot("pve", npcs=64, ax=left)
ax = genes.screeplot("cumulative", npcs=64, ax=right)
