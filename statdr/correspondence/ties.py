"""The shared decomposition, with its arbitrary axes settled."""

from dataclasses import replace

import numpy as np

from statdr.base.types import Array
from statdr.numerics.decompose import Decomposition
from statdr.numerics.eigen import signs
from statdr.numerics.gram_schmidt import independent_rows

NULL = 1e-26
"""Inertias have no units, and those below this are rounding."""
TIE = 1e-11
"""Inertias are equal if they differ by less than this share of their size."""


def settled(found: Decomposition) -> Decomposition:
    """Take rounding, and so the order of the rows, out of the choice of axes.

    An axis without inertia has no direction, and becomes zero. Axes of equal inertia, which
    tables of counts often have, are turned to face the first columns.
    """
    real = found.variances > NULL * max(1.0, found.variances[0])
    variances, vectors = found.variances * real, found.vectors * real
    starts = np.flatnonzero(-np.diff(variances) > TIE * variances[:-1]) + 1
    for run in np.split(np.arange(real.sum()), starts):
        if len(run) > 1:
            vectors[:, run] = _echelon(vectors[:, run])
    columns = found.column_variances * real[0]
    return replace(
        found, variances=variances, vectors=vectors * signs(vectors), column_variances=columns
    )


def _echelon(vectors: Array) -> Array:
    """Return the orthonormal basis of the same space whose kth vector faces the kth free row."""
    return vectors @ independent_rows(vectors, 1e-6)[1].T
