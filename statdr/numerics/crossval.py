"""Cross-validation and the jackknife of a regression path, from one pass over the rows."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, fields
from functools import reduce
from typing import Any

import numpy as np

from statdr.base.types import Array, Positions
from statdr.numerics.matrix import Matrix
from statdr.numerics.moments import (
    ImpreciseError,
    Moments,
    Root,
    as_root,
    complements,
    group_moments,
    kinds,
    moments,
)
from statdr.numerics.paths import Path
from statdr.numerics.threads import in_lanes

Split = tuple[Moments, Moments]
"""The moments of the training rows and of the rows held out, for one fold or a batch of folds."""


@dataclass(frozen=True)
class Tally:
    """Sums over folds. Each array ends with the axes responses by sizes.

    Attributes
    ----------
    folds : int
        How many.
    errors, squared_errors : array
        Weighted sums over the held-out rows.
    refitted : array
        Each fold's weight times its model's sum of squared errors over all rows.
    changes, squared_changes : array
        Of each fold's intercept and slopes (per its own scaled unit) from those of the full fit.
    """

    folds: int
    errors: Array
    squared_errors: Array
    refitted: Array
    changes: Array
    squared_changes: Array

    def __add__(self, other: "Tally") -> "Tally":
        return Tally(*(getattr(self, f.name) + getattr(other, f.name) for f in fields(self)))

    @property
    def jackknife_variance(self) -> Array:
        """Of the intercept and slopes, about the mean of the folds."""
        spread = np.maximum(self.squared_changes - self.changes**2 / self.folds, 0)
        return spread * (self.folds - 1) / self.folds


def with_intercept(path: Path, slopes: Array) -> Array:
    """Stack the intercepts, in the data's units, above `slopes` per scaled unit."""
    shifts = np.einsum("...i,...ijk->...jk", path.center / path.scale, slopes)
    return np.concatenate([(path.level[..., None] - shifts)[..., None, :, :], slopes], axis=-3)


def residual_sums(
    path: Path, slopes: Array, training: Moments, rows: Moments
) -> tuple[Array, Array]:
    """Return the weighted sums of the residuals and of their squares, over some `rows`."""
    *batch, p, m, sizes = slopes.shape
    vectors = np.empty((*batch, p + m, m, sizes))
    np.divide(slopes, -path.scale[..., None, None], out=vectors[..., :p, :, :])
    vectors[..., p:, :, :] = np.eye(m)[..., None]
    vectors = vectors.reshape(*batch, p + m, m * sizes)
    gap = (rows.origin - training.origin) + (rows.offset - training.offset)
    means = (gap[..., None, :] @ vectors)[..., 0, :]
    weight = np.asarray(rows.weight)[..., None]
    squares = rows.squares_along(vectors) + weight * means**2
    return (weight * means).reshape(*batch, m, sizes), squares.reshape(*batch, m, sizes)


def tally(split: Split, total: Moments, fit: Callable[[Moments], Path], full: Array) -> Tally:
    """Fit a split's training rows and score it. `full` holds the full fit's coefficients."""
    training, held = split
    path = fit(training)
    slopes = path.coefficients(full.shape[-1] - 1)
    errors, squared_errors = residual_sums(path, slopes, training, held)
    refitted = (
        residual_sums(path, slopes, training, total)[1] * np.asarray(held.weight)[..., None, None]
    )
    changes = with_intercept(path, slopes)
    changes -= full
    parts = errors, squared_errors, refitted, changes, changes**2
    if np.ndim(held.weight):
        return Tally(len(held.weight), *(part.sum(axis=0) for part in parts))
    return Tally(1, *parts)


class Folds:
    """The moments of all rows, and of each fold's training and held-out rows.

    Parameters
    ----------
    matrix : Matrix
        The predictors and responses.
    weights : array or None
        Of the rows.
    partition : array of int
        Each row's fold.
    """

    def __init__(self, matrix: Matrix, weights: Array | None, partition: Positions) -> None:
        n, p = matrix.shape
        self.matrix, self.weights = matrix, weights
        self.splits: list[Split] | None = None
        self.held: list[Moments] | None = None
        if int(partition.max()) + 1 == n > 2 * p:
            self.total = moments(matrix, weights)
            return
        for kind in kinds((n - int(np.bincount(partition).max()), p)):
            self.held = group_moments(kind, matrix, weights, partition)
            try:
                self.total = as_root(kind.merge(self.held))
                if kind is not Root:
                    self.splits = list(
                        zip(map(as_root, complements(self.held)), self.held, strict=True)
                    )
                return
            except ImpreciseError:
                continue

    def tally(
        self, fit: Callable[[Moments], Path], full: Array, watch: Callable[[Iterable], Iterable]
    ) -> Tally:
        """Fit and score every fold. `watch` wraps the loop, for a progress bar."""
        n, p = self.matrix.shape
        tasks: list[Any]
        splits: Callable[[Any], Iterable[Split]]
        if self.held is None:
            size = max(1, 2**17 // (p * max(p, full[0].size)))
            tasks, splits = [slice(i, i + size) for i in range(0, n, size)], self._without_each
        elif self.splits is not None:
            tasks, splits = self.splits, lambda split: [split]
        else:  # Roots can be as large as the table, so each thread merges them as it goes.
            halves = len(self.held) // 2
            tasks, splits = [slice(0, halves), slice(halves, None)], self._without_run

        def lane(run: Iterable[Any]) -> Tally:
            found = (
                tally(split, self.total, fit, full) for task in watch(run) for split in splits(task)
            )
            return reduce(Tally.__add__, found, Tally(0, *[np.zeros(())] * 5))

        lanes = in_lanes(lane, tasks) if n * p * p > 1e6 else [lane(tasks)]
        return reduce(Tally.__add__, lanes)

    def _without_run(self, run: slice) -> Iterator[Split]:
        assert self.held is not None
        inside = self.held[run]
        outside = Root.merge(self.held[run.stop :] if run.start == 0 else self.held[: run.start])
        return zip(complements(inside, [outside]), inside, strict=True)

    def _without_each(self, run: slice) -> Iterator[Split]:
        """Leave out each of a run of rows, by taking its share out of the total's root."""
        total, (n, p) = self.total, self.matrix.shape
        rows = self.matrix.read(run, total.origin)
        mass = np.ones(len(rows)) if self.weights is None else self.weights[run]
        rest = total.weight - mass
        gaps = rows - total.offset
        removed = gaps * np.sqrt(mass * total.weight / rest)[:, None]
        units = np.where(total.squares > 0, np.sqrt(total.squares), 1)
        along = (removed / units) @ np.linalg.pinv(total.root / units, rtol=1e-13)
        leverage = np.sum(along**2, axis=1)
        safe = (leverage < 0.99) & (rest > 0.01 * total.weight)
        if safe.any():
            shrink = along[safe] / (1 + np.sqrt(1 - leverage[safe]))[:, None]
            roots = total.root - shrink[:, :, None] * removed[safe][:, None, :]
            offsets = total.offset - (mass / rest)[safe, None] * gaps[safe]
            held = Root(1, mass[safe], total.origin, rows[safe], np.empty((0, p)))
            yield Root(n - 1, rest[safe], total.origin, offsets, roots), held
        for i in np.flatnonzero(
            ~safe
        ):  # The row dominates a direction, so subtracting would cancel.
            others = np.delete(np.arange(n), run.start + i)
            training = moments(
                self.matrix.take(others), None if self.weights is None else self.weights[others]
            )
            yield training, Root(1, mass[i], total.origin, rows[i], np.empty((0, p)))
