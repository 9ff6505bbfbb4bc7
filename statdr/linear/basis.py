"""Orthonormal coordinates for a design, and the dependences among its columns.

Both ``lm`` and ``glm`` estimate in these coordinates, where neither units, large means nor
collinearity cost any digits, and map the estimates back. The first k coordinates span the first k
independent columns, so every sequential submodel is a leading slice.
"""

from dataclasses import dataclass
from typing import Any

import numpy as np

from statdr.base.caching import cached_property
from statdr.base.types import Array, Mask, Positions
from statdr.numerics.gram_schmidt import independent_rows
from statdr.numerics.matrix import Matrix
from statdr.numerics.moments import EPS, Moments
from statdr.numerics.threads import parallel_map

TOLERANCE = 1e-7
"""A column is aliased if earlier ones leave less than this share of its spread."""


@dataclass(frozen=True, eq=False)
class Basis:
    """Coordinates that are orthonormal over the weighted training rows.

    Columns are counted with the intercept, if there is one, first.

    Attributes
    ----------
    level : array
        The constant coordinate's value; empty with no intercept.
    center : array
        The predictors' means; zeros with no intercept.
    norms : array
        Each column's length, about `center` for the predictors.
    kept : array of bool
        Which columns are independent of those before them.
    aliases : array
        Kept columns by the others: each of the others as a combination of the kept.
    inverse : array
        Turns the kept predictors, centred, into the coordinates that are not constant.
    back : array
        Columns by coordinates: it turns the coordinates' coefficients into the columns'.
    reported : array of bool
        Which columns have a coefficient: the kept, or all for the minimum-norm solution.
    """

    level: Array
    center: Array
    norms: Array
    kept: Mask
    aliases: Array
    inverse: Array
    back: Array
    reported: Mask

    @property
    def constant(self) -> int:
        """1 with an intercept, and otherwise 0."""
        return len(self.level)

    @property
    def rank(self) -> int:
        """The number of coordinates."""
        return self.back.shape[1]

    @cached_property
    def entangled(self) -> Mask:
        """Which columns take part in a dependence."""
        entangled = ~self.kept
        entangled[self.kept] = self.aliases.any(axis=1)
        return entangled

    def combine(self, matrix: Matrix, coefficients: Array) -> Array:
        """Return the coordinates of a matrix's rows times `coefficients`, a vector or a matrix."""
        columns = coefficients[:, None] if coefficients.ndim == 1 else coefficients
        values = matrix.product(self.back[self.constant :] @ columns, self.center)
        values += self.level @ columns[: self.constant]
        return values[:, 0] if coefficients.ndim == 1 else values

    def coordinates(self, matrix: Matrix) -> Array:
        """Return the coordinates of a matrix's rows."""
        out = np.empty((self.rank, matrix.shape[0]))
        out[: self.constant] = self.level[:, None]
        slopes, rest = self.back[self.constant :, self.constant :].T, out[self.constant :]
        parallel_map(
            lambda rows: np.matmul(slopes, matrix.read(rows, self.center).T, out=rest[:, rows]),
            matrix.blocks(),
        )
        return out.T

    def inestimable(self, matrix: Matrix) -> Mask:
        """Tell which rows break a dependence that the training rows obey."""
        first = self.constant
        kept, aliases = self.kept[first:], self.aliases[first:]
        spread = (
            self.norms[first:] * (self.level[0] if first else 0) + EPS * np.abs(self.center) * 1e7
        )

        def broken(rows: slice) -> Mask:
            block = matrix.read(rows, self.center)
            size = np.abs(block) + spread
            gap = np.abs(block[:, ~kept] - block[:, kept] @ aliases)
            return np.any(gap > 1e-6 * (size[:, ~kept] + size[:, kept] @ np.abs(aliases)), axis=1)

        return np.concatenate([np.zeros(0, dtype=bool), *map(broken, matrix.blocks())])


def find_basis(
    moments: Moments, width: int, *, intercept: bool, min_norm: bool
) -> tuple[Basis, Array, Array]:
    """Find the basis of the first `width` columns, from their moments.

    Also return the least-squares coefficients of any further columns on the coordinates, and
    their residual sums of squares.
    """
    mean, root, mass, first = moments.mean, moments.root, np.sqrt(moments.weight), int(intercept)
    if not intercept:
        root = np.vstack([mass * mean, root])
    norms = np.linalg.norm(root[:, :width], axis=0)
    floors = np.maximum(TOLERANCE * norms, 4 * EPS * mass * np.abs(mean[:width]))
    triangle: Any = np.linalg.qr(root, mode="r")
    kept: Positions = np.arange(width)
    dropped = kept[:0]
    if len(triangle) < width or np.any(np.abs(np.diagonal(triangle)[:width]) <= floors):
        kept = independent_rows(np.ascontiguousarray(root[:, :width].T), floors)[0]
        dropped = np.setdiff1d(np.arange(width), kept)
        order = np.r_[kept, dropped, width : root.shape[1]]
        triangle = np.linalg.qr(root[:, order], mode="r")
    rank = len(kept)
    inverse = np.linalg.inv(triangle[:rank, :rank])  # SciPy's solver would wake BLAS's threads.
    effects = triangle[:rank, width:]
    residual = np.sum(triangle[rank:, width:] ** 2, axis=0)
    aliases = inverse @ triangle[:rank, rank:width]
    aliases[np.abs(aliases) * norms[kept, None] <= floors[dropped] / 4] = 0

    back = np.zeros((first + width, first + rank))
    back[first + kept, first:] = inverse
    if intercept:
        back[0] = np.append(1 / mass, -mean[kept] @ inverse)
        effects = np.vstack([mass * mean[width:], effects])
        shifts = mean[dropped] - mean[kept] @ aliases
        noise = TOLERANCE * (norms[dropped] / mass + np.abs(mean[kept]) @ np.abs(aliases) / 1e4)
        aliases = np.vstack([np.where(np.abs(shifts) > noise, shifts, 0), aliases])
    independent = np.ones(len(back), dtype=bool)
    independent[first + dropped] = False
    basis = Basis(
        np.full(first, 1 / mass),
        mean[:width] * first,
        np.append(np.full(first, mass), norms),
        independent,
        aliases,
        inverse,
        back,
        independent | min_norm,
    )
    if min_norm and aliases.any():
        tied = aliases.any(axis=1)
        rows = np.r_[np.flatnonzero(independent)[tied], first + dropped]
        span = np.linalg.qr(np.vstack([np.eye(tied.sum()), aliases[tied].T]))[0]
        back[rows] = span @ (span.T @ back[rows])
    return basis, effects, residual
