r"""
Large data: Dask and sparse tables
==================================

PCA and least squares see a table only through its means and cross-products. Those of two blocks of
rows can be merged exactly, so a long table can be read a block at a time and never held whole. A
wide table that is mostly zeros needs another trick, since centring would fill it in. In both cases
the calls stay the same.

Both tables here are **simulated**, and small enough that we can check the answers in memory.
"""

# %%
# A folder of Parquet files
# -------------------------
# Write a year of taxi trips, a file for each month, and open the folder with Dask. This needs the
# ``dask`` extra. Nothing is read yet.

import tempfile
from pathlib import Path

import dask.dataframe as dd
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
from scipy import sparse

import statdr as sd

rng = np.random.default_rng(0)
folder = tempfile.TemporaryDirectory()
n = 25_000
for month in range(1, 13):
    miles = rng.gamma(2.5, 2, n)
    zone = rng.choice(["centre", "suburb", "airport"], n, p=[0.6, 0.3, 0.1])
    stops = rng.poisson(1 + miles * np.where(zone == "centre", 2, 0.7))
    minutes = 1.5 * miles + 0.6 * stops + rng.exponential(2, n)
    litres = 0.12 * miles + 0.01 * minutes + rng.exponential(0.05, n)
    fare = 3 + 2 * miles + 0.3 * minutes + 5 * (zone == "airport") + rng.normal(0, 2, n)
    columns = {"miles": miles, "minutes": minutes, "stops": stops, "litres": litres, "zone": zone}
    pd.DataFrame({"fare": fare} | columns).to_parquet(Path(folder.name, f"{month:02}.parquet"))

trips = dd.read_parquet(folder.name)
print(f"{trips.npartitions} partitions of {n:,} rows")

# %%
# Fitting a block at a time
# -------------------------
# One pass over the files finds every level of ``zone``, and another adds up the cross-products. The
# work runs on Dask's active scheduler, which by default is a pool of threads. On a cluster, only
# small matrices travel between machines.

linear = sd.lm("fare ~ miles + minutes + zone", trips)
print(linear.summary())

# %%
# Nothing is sampled or approximated: up to rounding, this is the fit in memory.

in_memory = sd.lm("fare ~ miles + minutes + zone", trips.compute())
print(f"Largest difference in a coefficient: {(linear.coef() - in_memory.coef()).abs().max():.0e}")

# %%
# Cross-validation needs no pass for each fold. The one pass keeps each fold's cross-products apart,
# and a training set is the merger of the others. The interactions are built a block at a time, and
# never stored.

fit = sd.pcr("fare ~ .^2", trips, scale=True, ncomp="cv")
print(fit)
fit.validationplot()

# %%
# With so many rows for each coefficient there is nothing to overfit, and the two curves coincide.
# Dropping components then buys no accuracy. On long, narrow tables they serve to describe and to
# compress.

pc = sd.prcomp("~ miles + minutes + stops + litres", trips, scale=True)
print(pc.summary())
pc.loadingplot()

# %%
# Results with a value for each row are as long as the data, so they are lazy Dask collections.
# Reduce them, or write them to files.

print(f"Root mean squared residual: {(fit.residuals**2).mean().compute() ** 0.5:.3f}")
print(pc.scores.head(3).round(3))
folder.cleanup()

# %%
# A sparse table
# --------------
# Count the words in 20,000 short documents. Each is about one of three topics, and each topic
# favours its own tenth of a vocabulary of 5,000 words.

documents, words, length = 20_000, 5000, 40
topic = rng.integers(0, 3, documents)
row = np.repeat(np.arange(documents), length)
on_topic = rng.random(row.size) < 0.4
column = np.where(
    on_topic, 500 * topic[row] + rng.integers(0, 500, row.size), rng.integers(0, words, row.size)
)
counts = sparse.csr_array((np.ones(row.size), (row, column)), shape=(documents, words))

stored = counts.data.nbytes + counts.indices.nbytes + counts.indptr.nbytes
print(f"{counts.nnz / (documents * words):.2%} of the cells are not zero.")
print(f"Sparse: {stored / 1e6:.0f} MB. Dense: {8 * documents * words / 1e6:.0f} MB.")

# %%
# Subtracting the column means :math:`\mu` would leave no zeros. But an iterative solver needs only
# products with vectors, and :math:`(X - 1\mu^\top)v = Xv - (\mu^\top v)1`. So this is a true,
# centred PCA, and the table stays sparse. Ask for a few components with ``rank``.

text = sd.prcomp(counts, rank=5)
print(text.summary())

fig, (left, right) = plt.subplots(1, 2, figsize=(10, 4.2), layout="constrained")
text.screeplot("pve", ax=left)
text.scoreplot(color=pd.Series(topic + 1, name="Topic"), ax=right)

# %%
# Three groups span two dimensions, and two components stand out. Their shares are of the whole
# table's variance, and are tiny, since most of it is the chance of which words were drawn. Yet they
# separate the topics cleanly: a small share need not mean a useless component.
#
# ``ca`` takes the same matrix, and is the better choice when documents differ in length.

print(sd.ca(counts, nd=3).eig.round(3))

plt.show()
