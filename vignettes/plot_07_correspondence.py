r"""
Correspondence analysis, MCA and FAMD
=====================================

Correspondence analysis (CA) is PCA for a table of counts. It compares the rows' *profiles*, their
counts as shares of their totals, so a large row and a small one with the same mix coincide. What
it decomposes is the departure from independence,

.. math:: \frac{p_{ij} - r_i c_j}{\sqrt{r_i c_j}},

where :math:`p_{ij}` is a cell's share of the total, and :math:`r` and :math:`c` are the margins.
The sum of the squares of these residuals is the *inertia*, :math:`\chi^2 / n`. It plays the part of
the total variance.
"""

# %%
# Brands by attributes
# --------------------
# The table is **simulated**, and its soft drinks are invented. Each cell counts the people who said
# that an attribute fits a brand. The counts depend on the fame of the brand, the popularity of the
# attribute, and the places of both on two hidden scales: indulgent to healthy, and calm to lively.

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import statdr as sd

brands = pd.DataFrame(
    {
        "Old Cola": (-0.8, -0.6, 300),
        "Fizzo": (-0.9, 0.1, 200),
        "Trim Cola": (0.3, -0.3, 150),
        "Bolt": (-0.4, 1.0, 90),
        "Stride": (0.6, 0.8, 70),
        "Orchard": (0.7, -0.6, 110),
        "Clearwell": (1.2, -0.1, 60),
    },
    index=["healthy", "lively", "fame"],
).T
attributes = pd.DataFrame(
    {
        "sweet": (-0.9, -0.1),
        "fun": (-0.6, 0.4),
        "traditional": (-0.4, -0.9),
        "energising": (-0.1, 1.0),
        "sporty": (0.6, 0.8),
        "refreshing": (0.1, 0.0),
        "low calorie": (1.0, 0.0),
        "natural": (0.8, -0.6),
    },
    index=["healthy", "lively"],
)
rng = np.random.default_rng(0)
affinity = np.exp(0.8 * brands[["healthy", "lively"]] @ attributes)
expected = affinity.mul(brands["fame"], axis=0) * rng.uniform(0.3, 0.7, 8)
counts = pd.DataFrame(rng.poisson(expected), expected.index, expected.columns)
print(counts.to_string())

# %%
# The raw counts mostly show which brands are famous. CA removes that, and finds that two dimensions
# hold nearly all of what is left, as they should. In the summary, ``ctr`` is a point's share of a
# dimension, and ``cor`` is the dimension's share of the point, both in thousandths.

fit = sd.ca(counts)
print(fit.summary())
fit.biplot()

# %%
# Reading the map
# ---------------
# The origin is the average profile. Brands that lie close together have like profiles, and so do
# attributes. ``refreshing`` is near the origin because it is said of every brand about equally,
# not because it is seldom said.
#
# The distance from a brand to an attribute has **no** meaning on this symmetric map. Read
# directions instead: a brand and an attribute that lie the same way from the origin go together
# more often than independence predicts. The row-principal map makes this exact. It puts each brand
# at the average of the attributes, weighted by its profile.

fit.biplot(map="rowprincipal")

# %%
# A new brand can be placed on the map without moving it.

answers = pd.DataFrame([[10, 25, 4, 60, 55, 30, 35, 12]], ["Newcomer"], counts.columns)
print(fit.predict(answers).iloc[:, :2].round(2))
sd.ca(pd.concat([counts, answers]), suprow="Newcomer").biplot()

# %%
# Several questions: MCA
# ----------------------
# Multiple correspondence analysis is the CA of a table with a 0/1 column for each answer. In
# ``wg93``, West Germans rated four statements about science from 1 (agree strongly) to 5 (disagree
# strongly). A, B and C are critical of science, and D is in its favour.
#
# That coding creates inertia even among independent questions, so raw shares look dismal. The
# default adjusts for this. The directions of the axes are the same either way.

survey = sd.data("wg93")
opinions = sd.mca("~ A + B + C + D", survey)
raw = sd.mca("~ A + B + C + D", survey, method="indicator")
print(pd.DataFrame({"indicator": raw.pve.head(2), "adjusted": opinions.pve.head(2)}).round(3))
opinions.biplot(show="columns")

# %%
# The first dimension orders the answers to A, B and C from agreement to disagreement. The second
# sets strong opinions against mild ones. This arch is usual when one ordered scale underlies the
# answers. D does not follow it.
#
# Numbers and categories together: FAMD
# -------------------------------------
# Factor analysis of mixed data weights the columns so that each variable can add at most 1 to a
# dimension's inertia. A number adds its squared correlation with the dimension, and a factor the
# share of the dimension's variance that lies between its levels. Codes that stand for categories
# must be wrapped in ``factor()``.

heart = sd.data("Heart")
mixed = sd.famd("~ Age + MaxHR + Oldpeak + RestBP + Chol + Thal + factor(Sex)", heart)
print(mixed.eta2.iloc[:, :3].round(2))
mixed.biplot(color="AHD")

# %%
# The diagnosis took no part in the analysis, yet the first dimension goes a long way towards
# separating it.

plt.show()
