"""The one weighted SVD behind PCA, CA, MCA and FAMD."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import TypeAlias

import numpy as np

from statdr.base.checks import check_memory
from statdr.base.types import Array
from statdr.numerics.eigen import cross_eigen, signs, thin_svd, top_eigen
from statdr.numerics.matrix import Matrix
from statdr.numerics.moments import CROSS_FLOOR, Cross, ImpreciseError, group_moments, kinds

Standardize: TypeAlias = Callable[[Array, Array], tuple[Array, Array]]
"""Given the columns' means and weighted sums of squares about them, returns centre and scale."""


@dataclass(frozen=True)
class Decomposition:
    """The principal axes of ``Z = (X - center) / scale``, with weighted rows.

    Attributes
    ----------
    center, scale : array
        One value a column.
    variances : array
        Along each axis kept, largest first: the weighted sum of squares over the divisor.
    vectors : array
        The orthonormal axes, columns by axes.
    column_variances : array
        Of each column of Z, likewise. Their sum is the total variance, or inertia.
    """

    center: Array
    scale: Array
    variances: Array
    vectors: Array
    column_variances: Array

    @property
    def total(self) -> float:
        """The total variance, of axes kept or not."""
        return float(self.column_variances.sum())

    def project(self, matrix: Matrix) -> Array:
        """Return the scores of the rows of `matrix`."""
        return matrix.product(self.vectors / self.scale[:, None], self.center)

    def first(self, rank: int) -> "Decomposition":
        """Return the first `rank` axes."""
        return replace(self, variances=self.variances[:rank], vectors=self.vectors[:, :rank])


def decompose(
    matrix: Matrix,
    standardize: Standardize,
    *,
    weights: Array | None = None,
    divisor: float = 1.0,
    rank: int | None = None,
) -> Decomposition:
    """Find principal axes with the solver that suits the shape, signed by princomp's rule.

    Parameters
    ----------
    matrix : Matrix
        The table, which is read in blocks.
    standardize : callable
        Chooses the centre and scale from the column moments, so that they cost no extra pass.
    weights : array, optional
        Positive row weights.
    divisor : float
        Turns weighted sums of squares into variances.
    rank : int, optional
        The number of axes; by default the smaller dimension. Leaving out axes that are known to
        be null keeps the fast solvers in use.
    """
    n, p = matrix.shape
    rank = min(n, p, rank or p)
    found = None
    if min(n, p) >= max(400, 25 * rank):
        found = _few(matrix, standardize, weights, rank)
    if found is None:
        what = f"Decomposing {n:,} rows by {p:,} columns"
        check_memory(3 * min(n, p) * p, what, "Ask for a few components.")
        found = (_tall if n > p else _wide)(matrix, standardize, weights, rank)
    vectors = found.vectors
    vectors *= signs(vectors)
    return Decomposition(
        found.center,
        found.scale,
        found.variances / divisor,
        vectors,
        found.column_variances / divisor,
    )


def _about(
    mean: Array, squares: Array, weight: float, standardize: Standardize
) -> tuple[Array, Array, Array]:
    """Return the centre, the scale, and each standardised column's sum of squares."""
    center, scale = standardize(mean, squares)
    return center, scale, (squares + weight * (mean - center) ** 2) / scale**2


def _tall(
    matrix: Matrix, standardize: Standardize, weights: Array | None, rank: int
) -> Decomposition:
    """Use cross-products, then their Cholesky factor, then blocked QR: the first that is exact."""
    for kind in kinds(matrix.shape):
        (found,) = group_moments(kind, matrix, weights)
        try:
            if isinstance(found, Cross):
                found.check_origin()
            center, scale, columns = _about(found.mean, found.squares, found.weight, standardize)
            off_center = np.sqrt(found.weight) * (found.mean - center)
            if isinstance(found, Cross):
                cross = (found.scatter + np.outer(off_center, off_center)) / np.outer(scale, scale)
                try:
                    return Decomposition(center, scale, *cross_eigen(cross, rank), columns)
                except ImpreciseError:
                    pass
            values, vectors = thin_svd(np.vstack([found.root, off_center]) / scale, rank)
            return Decomposition(center, scale, values**2, vectors, columns)
        except ImpreciseError:
            continue
    raise AssertionError("A root is never imprecise.")


def _wide(
    matrix: Matrix, standardize: Standardize, weights: Array | None, rank: int
) -> Decomposition:
    """Decompose the standardised table itself, through its n x n Gram matrix if that is exact."""
    n, p = matrix.shape
    mass = np.ones(n) if weights is None else weights
    origin = matrix.origin()
    table = matrix.read(shift=origin)
    offset = mass @ table / mass.sum()
    table -= offset
    if weights is not None:
        table *= np.sqrt(weights)[:, None]
    mean = origin + offset
    center, scale, columns = _about(
        mean, np.einsum("ij,ij->j", table, table), mass.sum(), standardize
    )
    centred = np.array_equal(center, mean)
    if not centred:
        table += np.outer(np.sqrt(mass), mean - center)
    if np.any(scale != 1):
        table /= scale
    real = max(1, min(rank, n - centred))
    values, vectors = thin_svd(table, real)
    if real < rank:  # Centring leaves a null axis: any direction at right angles to the rest.
        null = np.zeros(p)
        null[np.argmin(np.einsum("ij,ij->i", vectors[:n], vectors[:n]))] = 1
        for _ in range(2):
            null -= vectors @ (null @ vectors)
        values = np.append(values, 0)
        vectors = np.column_stack([vectors, null / np.linalg.norm(null)])
    return Decomposition(center, scale, values**2, vectors, columns)


def _few(
    matrix: Matrix, standardize: Standardize, weights: Array | None, rank: int
) -> Decomposition | None:
    """Find a few axes by block Lanczos. Give up where a direct solver is cheaper or more exact."""
    n, p = matrix.shape
    weight = n if weights is None else weights.sum()
    center, scale, columns = _about(*matrix.column_moments(weights), weight, standardize)
    implicit = bool(weight * np.sum((center / scale) ** 2) <= 1e4 * columns.sum())

    def apply(vectors: Array) -> Array:
        vectors = vectors / scale[:, None]
        return matrix.gram_product(vectors, center, weights, implicit=implicit) / scale[:, None]

    found = top_eigen(apply, p, rank, maxiter=max(12, min(n, p) // (2 * rank + 16)))
    if found.converged and found.values[-1] > 10 * CROSS_FLOOR * found.values[0]:
        return Decomposition(center, scale, found.values, found.vectors, columns)
    return None
