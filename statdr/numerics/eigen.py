"""Solvers: the guarded SVD of a small or wide matrix, block Lanczos, and the sign rule."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from statdr.base.types import Array
from statdr.numerics.moments import CROSS_FLOOR, ImpreciseError
from statdr.numerics.threads import small_blas


def signs(vectors: Array) -> Array:
    """Return the signs that make each column's first element non-negative.

    Where that element is zero up to rounding, the first one that is not decides.
    """
    result = np.where(vectors[0] < 0, -1.0, 1.0)
    lengths = np.sqrt(np.einsum("ij,ij->j", vectors, vectors))
    for j in np.flatnonzero(np.abs(vectors[0]) <= 1e-11 * lengths):
        decisive = np.argmax(np.abs(vectors[:, j]) > 1e-11 * lengths[j])
        result[j] = -1.0 if vectors[decisive, j] < 0 else 1.0
    return result


def cross_eigen(cross: Array, rank: int) -> tuple[Array, Array]:
    """Return the leading eigenvalues and vectors of cross-products, or of a batch of them.

    Raises `ImpreciseError` if one of them is too small to be trusted.
    """
    with small_blas(cross.shape[-1]):
        values, vectors = np.linalg.eigh(cross)
    values, vectors = values[..., ::-1][..., :rank], vectors[..., ::-1][..., :rank]
    if not np.all(values[..., -1] > CROSS_FLOOR * values[..., 0]):
        raise ImpreciseError
    return values, np.ascontiguousarray(vectors)


def thin_svd(a: Array, rank: int) -> tuple[Array, Array]:
    """Return the first `rank` singular values and right vectors of a matrix, or of a batch.

    The smaller Gram matrix serves where it is accurate, and LAPACK's SVD otherwise.
    """
    if a.shape[-2] < a.shape[-1]:
        return wide_svd(a, rank)[1:]
    if a.size > 2000:
        with contextlib.suppress(ImpreciseError):
            values, vectors = cross_eigen(a.mT @ a, rank)
            return np.sqrt(values), vectors
    # Largest columns first: the SVD then keeps the digits of those in far smaller units.
    order = np.argsort(-np.abs(a).max(axis=tuple(range(a.ndim - 1))), kind="stable")
    _, values, transposed = np.linalg.svd(a[..., order], full_matrices=False)
    return values[..., :rank], transposed.mT[..., np.argsort(order), :rank]


def wide_svd(a: Array, rank: int, spare: int = 0) -> tuple[Array, Array, Array]:
    """Return `rank` left vectors, singular values and right vectors, then `spare` of zeros."""

    def padded(values: Array) -> Array:
        return np.pad(values, [(0, 0)] * (values.ndim - 1) + [(0, spare)]) if spare else values

    if a.size > 2000:
        with contextlib.suppress(ImpreciseError):
            values, left = cross_eigen(a @ a.mT, rank)
            inverse = padded(left / np.sqrt(values)[..., None, :])
            return padded(left), padded(np.sqrt(values)), a.mT @ inverse
    right, values, left = np.linalg.svd(a.mT, full_matrices=False)  # Faster on the tall transpose.
    return padded(left.mT[..., :rank]), padded(values[..., :rank]), padded(right[..., :rank])


@dataclass(frozen=True)
class Eigenpairs:
    """What `top_eigen` found."""

    values: Array
    vectors: Array
    converged: bool
    iterations: int
    restarted: bool


def top_eigen(
    apply: Callable[[Array], Array],
    size: int,
    rank: int,
    *,
    block: int | None = None,
    rough: Callable[[Array], Array] | None = None,
    maxit: int = 500,
    tol: float = 1e-10,
) -> Eigenpairs:
    """Find the largest algebraic eigenpairs of a symmetric operator by restarted block Lanczos.

    Parameters
    ----------
    apply : callable
        Multiplies a `size` x `block` array by the operator.
    size, rank : int
        The operator's order, and the number of pairs wanted.
    block : int, optional
        Vectors multiplied at once. By default a little over `rank`, which takes the fewest
        products; a smaller block suits an operator that is cheap.
    rough : callable, optional
        A cheap approximation to `apply`, from which to get a good start.
    maxit : int
        The most products to take.
    tol : float
        The residual allowed, relative to each eigenvalue.
    """
    block = min(size, block or -(-(rank + 2) // 4) * 4)
    room = min(size, max(12 * block, 4 * rank, 96))
    basis, image = np.empty((room, size)), np.empty((room, size))
    projected = np.empty((room, room))
    rng = np.random.default_rng(0)  # A fixed start: the answer does not depend on it.
    fresh, used, restarted = rng.standard_normal((block, size)), 0, False
    if rough is not None:
        # A first block twice as wide also clears away the axes that would slow the others.
        start = top_eigen(rough, size, 2 * block, block=2 * block, maxit=3).vectors.T
        fresh = start + rng.standard_normal(start.shape) * (1e-3 / size**0.5)
    for iteration in range(1, maxit + 1):
        fresh = _orthonormal(fresh[: room - used], basis[:used])
        new = slice(used, used + len(fresh))
        basis[new], image[new], used = fresh, apply(fresh.T).T, new.stop
        projected[new, :used] = image[new] @ basis[:used].T
        values, mix = np.linalg.eigh(projected[:used, :used])
        values, mix = values[::-1], np.ascontiguousarray(mix.T[::-1])
        leading = mix[: max(rank, block)]
        vectors = leading @ basis[:used]
        residuals = leading @ image[:used] - values[: len(leading), None] * vectors
        errors = np.linalg.norm(residuals, axis=1)
        allowed = np.maximum(tol * np.abs(values), 2e-14 * np.abs(values).max())[: len(errors)]
        converged = used == size or (used >= rank and np.all((errors <= allowed)[:rank]))
        if converged or iteration == maxit:
            break
        fresh = residuals[np.argsort(errors <= allowed, kind="stable")[:block]]
        lagging = np.flatnonzero((errors > allowed)[:rank])
        if used >= rank and len(lagging) <= 3 and np.all((errors <= 200 * allowed)[:rank]):
            fresh = residuals[lagging]  # Nearly there, and a few vectors are cheaper than a block.
        if room < size and used + block > room:
            keep, restarted = room // 2, True
            basis[:keep], image[:keep] = mix[:keep] @ basis[:used], mix[:keep] @ image[:used]
            projected[:keep, :keep], used = np.diag(values[:keep]), keep
    if converged and block < rank:
        first, last = values[: rank - block + 1], values[block - 1 : rank]
        if np.any(first - last <= 1e-8 * np.abs(first)):  # A block finds only so many copies.
            return top_eigen(apply, size, rank, maxit=maxit, tol=tol)
    return Eigenpairs(values[:rank], vectors[:rank].T, bool(converged), iteration, restarted)


def _orthonormal(rows: Array, basis: Array) -> Array:
    """Return orthonormal rows that extend `basis` towards `rows`, even if those lie inside it."""
    for _ in range(4):
        rows = rows - (rows @ basis.T) @ basis
        q, r = np.linalg.qr(rows.T)
        rows = q.T
        if np.abs(rows @ basis.T).max(initial=0) < 1e-14:
            break
        lost = np.abs(np.diag(r)) == 0
        rows[lost] = np.random.default_rng(len(basis)).standard_normal((lost.sum(), rows.shape[1]))
    return rows
