"""The axes of the same table under other row weights, as resampling and folds need them."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

import numpy as np

from statdr.base.caching import cached_property
from statdr.base.types import Array, Mask, Positions
from statdr.numerics.decompose import Decomposition, decompose
from statdr.numerics.eigen import cross_eigen
from statdr.numerics.matrix import Matrix
from statdr.numerics.moments import Cross, ImpreciseError, complements, group_moments, is_constant
from statdr.ordination.axes import Ordination

_COPIED_CELLS = 2**24
_BUFFER_CELLS = 2**16


@dataclass(frozen=True, eq=False)
class Refits:
    """Fits that estimate afresh whatever centre and scale the original fit estimated.

    Those of a tall table come from cross-products, many at once, and from `decompose` where that
    would lose digits. The attributes are `RowSampling`'s.
    """

    axes: Ordination
    mass: Array
    levels: Mask
    centred: bool
    scaled: bool

    @cached_property
    def matrix(self) -> Matrix:
        """The table."""
        return self.axes.matrix

    def weighted(self, weights: Array, rank: int) -> list[Decomposition]:
        """Decompose the table once for each row of `weights`, of which some may be zero."""
        if (table := self._table) is not None:
            totals = weights.sum(axis=1)
            offsets = weights @ table / totals[:, None]
            scatters = _cross_products(table, weights)
            scatters -= (totals[:, None] * offsets)[:, :, None] * offsets[:, None]
            with suppress(ImpreciseError):
                return self._from_cross(totals, self.axes.found.center, offsets, scatters, rank)
        return [self._from_rows(mass, rank) for mass in weights]

    def held_out(self, order: Positions, rank: int) -> Iterator[tuple[Positions, Decomposition]]:
        """Cut the rows in `order` into ten folds, and yield each with the axes of the others."""
        (n, p), count = self.matrix.shape, min(10, len(order))
        labels = np.empty(n, dtype=np.int8)
        labels[order] = np.arange(n) * count // n
        fits = None
        if p < min(n, 1000):
            parts = list(complements(group_moments(Cross, self.matrix, self.axes.weights, labels)))
            names = ("weight", "origin", "offset", "scatter")
            totals, origins, offsets, scatters = (
                np.array([getattr(x, a) for x in parts]) for a in names
            )
            with suppress(ImpreciseError):
                fits = self._from_cross(totals, origins, offsets, scatters, rank)
        for fold in range(count):
            own = labels == fold
            yield (
                np.flatnonzero(own),
                fits[fold] if fits else self._from_rows(self.mass * ~own, rank),
            )

    @cached_property
    def _table(self) -> Array | None:
        """The centred rows, if they outnumber the columns and a copy is cheap."""
        n, p = self.matrix.shape
        if n <= p or n * p > _COPIED_CELLS:
            return None
        return np.ascontiguousarray(self.matrix.read(shift=self.axes.found.center))

    def _from_rows(self, mass: Array, rank: int) -> Decomposition:
        rows, weight = np.flatnonzero(mass), mass.sum()
        return decompose(
            self.matrix.take(rows),
            lambda mean, squares: self._standardize(mean, squares, weight),
            weights=mass[rows],
            divisor=self._divisor(weight),
            rank=rank,
        )

    def _from_cross(
        self, totals: Array, origins: Array, offsets: Array, scatters: Array, rank: int
    ) -> list[Decomposition]:
        """Decompose a batch of centred cross-products, or raise `ImpreciseError`."""
        weight, means = totals[:, None], origins + offsets
        squares = np.diagonal(scatters, axis1=1, axis2=2)
        if np.any(weight * offsets**2 > 1e3 * squares):
            raise ImpreciseError
        centers, scales = self._standardize(means, squares, weight)
        if not self.centred:
            scatters = (
                scatters + (weight * (means - centers))[:, :, None] * (means - centers)[:, None]
            )
        units = 1 / (scales * np.sqrt(self._divisor(weight)))
        scatters *= units[:, :, None]
        scatters *= units[:, None]
        rank = min(rank, self.axes.rank) if self.axes.is_complete else rank
        columns = np.diagonal(scatters, axis1=1, axis2=2).copy()
        return list(map(Decomposition, centers, scales, *cross_eigen(scatters, rank), columns))

    def _divisor(self, weight: Any) -> Any:
        return weight * (self.axes.divisor / self.mass.sum())

    def _standardize(self, mean: Array, squares: Array, weight: Any) -> tuple[Array, Array]:
        """Return the centre and scale. A column that is now constant keeps the fit's scale."""
        found = self.axes.found
        center = mean if self.centred else np.broadcast_to(found.center, mean.shape)
        squares, growth = squares + weight * (mean - center) ** 2, np.ones(mean.shape)
        if self.scaled:
            before = found.column_variances * found.scale**2 * self._divisor(weight)
            np.divide(squares, before, out=growth, where=before > 0)
        np.divide(mean, found.center, out=growth, where=self.levels & (found.center > 0))
        flat = is_constant(center, squares, weight) | (growth <= 0)
        return center, found.scale * np.sqrt(np.where(flat, 1, growth))


def _cross_products(table: Array, weights: Array) -> Array:
    """Return ``table.T @ diag(w) @ table`` for each row w, through one buffer that stays cached."""
    n, p = table.shape
    buffer = np.empty((min(n, max(_BUFFER_CELLS // p, 1024)), p))
    crosses = np.zeros((len(weights), p, p))
    for cross, roots in zip(crosses, np.sqrt(weights), strict=True):
        drawn = (roots > 0).nonzero()[0]
        for start in range(0, len(drawn), len(buffer)):
            rows = drawn[start : start + len(buffer)]
            block = table.take(rows, axis=0, out=buffer[: len(rows)], mode="clip")
            block *= roots[rows, None]
            cross += block.T @ block
    return crosses
