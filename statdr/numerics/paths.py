"""Least squares on orthogonal components: every model size from one decomposition.

All of it works on the root of the moments of ``[X, Y]``, never on rows, and on a batch of roots
if the arrays have a leading axis.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np

from statdr.base.types import Array, Mask
from statdr.numerics.eigen import thin_svd
from statdr.numerics.moments import Moments, is_constant, sample_size

Directions: TypeAlias = Callable[[Array, Array, int], Array]
"""Given roots of X and Y and a count, returns columns W that make ``X @ W`` orthogonal."""


@dataclass(frozen=True)
class Path:
    """Regressions of Y on the first 0, 1, 2... components of X.

    Attributes
    ----------
    center, scale : array
        Of X's columns. A constant column has scale 1.
    constant : array of bool
        Which of them are constant, and so carry no weight.
    projection : array
        Columns by components: the scores are ``(X - center) / scale @ projection``.
    squares : array
        Each component's weighted sum of squares; 0 if it is only rounding error.
    slopes : array
        Components by responses.
    level : array
        Y's means.
    total : array
        The sum of squares of the centred, scaled X.
    """

    center: Array
    scale: Array
    constant: Mask
    projection: Array
    squares: Array
    slopes: Array
    level: Array
    total: Array

    def coefficients(self, sizes: int) -> Array:
        """Return the slopes per scaled unit: columns by responses by 0 to `sizes` components.

        Past the last component there is, they stay as they are.
        """
        *batch, p, k = self.projection.shape
        k = min(k, sizes)
        steps = np.zeros((*batch, p, self.slopes.shape[-1], sizes + 1))
        slopes = self.slopes.mT[..., None, :, :k]
        np.multiply(self.projection[..., None, :k], slopes, out=steps[..., 1 : k + 1])
        return np.cumsum(steps, axis=-1, out=steps)


def principal_directions(x: Array, y: Array, count: int) -> Array:
    """Return the directions of greatest variance."""
    return thin_svd(x, count)[1]


def fit_path(
    moments: Moments, responses: int, count: int, *, scale: bool | Array, directions: Directions
) -> Path:
    """Fit up to `count` components to the moments of ``[X, Y]``, Y being the last columns."""
    root, p = moments.root, moments.origin.shape[-1] - responses
    weight = np.asarray(moments.weight)[..., None]
    center, squares = moments.mean[..., :p], moments.squares[..., :p]
    constant = is_constant(center, squares, weight)
    spread = np.ones_like(center) * (1 if isinstance(scale, bool) else scale)
    if scale is True:
        divisor = weight * (1 - 1 / np.maximum(sample_size(weight, moments.count), 2))
        spread = np.where(constant, 1, np.sqrt(squares / divisor))
    factor = np.where(constant, 0, 1 / spread)
    x, y = root[..., :p] * factor[..., None, :], root[..., p:]
    count = max(1, min(count, moments.count - 1, int(np.max(np.sum(~constant, axis=-1)))))
    projection = directions(x, y, count)
    if constant.any():
        projection = projection * ~constant[..., None]
    scores = x @ projection
    sizes = np.einsum("...ij,...ij->...j", scores, scores)
    # Rounding in a column is relative to its values, not to their spread, and whatever its units.
    magnitudes = (squares + weight * center**2) * factor**2
    noise = 1e-26 * np.einsum("...i,...ij,...ij->...j", magnitudes, projection, projection)
    real = sizes > noise + 1e-30 * sizes[..., :1]
    sizes = np.where(real, sizes, 0)
    slopes = scores.mT @ y / np.where(real, sizes, np.inf)[..., None]
    total = np.sum(squares * factor**2, axis=-1)
    return Path(center, spread, constant, projection, sizes, slopes, moments.mean[..., p:], total)
