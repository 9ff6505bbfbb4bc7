"""What every map of objects offers."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from statdr.base.caching import cached_property
from statdr.base.checks import whole
from statdr.base.result import Result
from statdr.base.types import Array
from statdr.design.frames import appended, as_frame
from statdr.mds.objects import Objects
from statdr.numerics.moments import is_constant
from statdr.ordination import drawing
from statdr.ordination.axes import axis_names
from statdr.ordination.signs import Signed, align_signs
from statdr.tables import Table, significant

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def tidy_points(points: pd.DataFrame) -> pd.DataFrame:
    """Return `points` with their labels as a first column."""
    table = points.reset_index(drop=True)
    table.insert(0, "point", points.index.to_flat_index())
    return table


def points_of(result: Result) -> Any:
    """Return a result's points or scores; itself, if it has neither."""
    return next((getattr(result, a) for a in ("points", "scores") if hasattr(result, a)), result)


def by_row(data: Any, added: pd.DataFrame) -> pd.DataFrame:
    """Return `data` with a fit's own rows `added`: by label, or in order if it has other labels."""
    index = as_frame(data).index
    if not index.equals(added.index):
        labelled = added.index.is_unique and index.isin(added.index).any()
        if labelled:
            added = added.reindex(index)
        elif len(index) != len(added):
            raise ValueError(
                f"data has {len(index):,} rows for {len(added):,} objects, but not their labels."
            )
    return appended(data, added)


@dataclass(frozen=True, eq=False, repr=False)
class Map(Signed):
    """Objects placed so that their distances on the map stand for those given."""

    _objects: Objects
    _points: Array

    @cached_property
    def points(self) -> pd.DataFrame:
        """Objects by dimensions, centred. The first element of each column is non-negative."""
        return self._objects.rows.label(self._points, axis_names("Dim", self._points.shape[1]))

    @cached_property
    def loadings(self) -> pd.DataFrame:
        """Of a formula fit: PCA's for Euclidean `cmdscale`, else correlations with the axes."""
        measure = self._objects.measure
        if measure is None:
            raise AttributeError("A fit from distances has no loadings. Fit a formula and data.")
        return pd.DataFrame(self._loadings(), measure.columns, self.points.columns)

    def predict(self, newdata: Any = None) -> pd.DataFrame:
        """Place new objects on the map, which does not move.

        Parameters
        ----------
        newdata : table, optional
            One row for each new object: its distances to those on the map, matched by label, or,
            for a formula fit, its variables.

        Returns
        -------
        DataFrame
            NaN where a distance is missing, or a row has nothing to compare.
        """
        if newdata is None:
            return self.points
        return pd.DataFrame(*self._place(newdata), columns=self.points.columns)

    def align(self, other: Any) -> Self:
        """Flip dimensions to agree with another result, or a table of points or loadings."""
        own = self.points
        if isinstance(other, Result):
            other = points_of(other)
        elif self._objects.measure is not None:
            labels = other.index if isinstance(other, pd.DataFrame) else pd.Index([])
            unlike = len(other) == len(self.loadings) != len(own)
            own = self.loadings if unlike or labels.isin(self.loadings.index).any() else own
        return self._signed(align_signs(own, other))

    def tidy(self) -> pd.DataFrame:
        """Give a row for each object: ``point``, its label, and its coordinates."""
        return tidy_points(self.points)

    def augment(self, data: Any) -> pd.DataFrame:
        """Add ``.fittedDim1``... to a table: by `predict` for a formula fit, otherwise by label."""
        measure = self._objects.measure
        frame = as_frame(data)
        if measure is None or (
            self._objects.rows.index.equals(frame.index) and self._fitted(frame)
        ):
            return by_row(frame, self.points.add_prefix(".fitted"))
        return appended(frame, self.predict(frame).add_prefix(".fitted"))

    def biplot(
        self,
        choices: tuple[int, int] = (1, 2),
        *,
        color: Any = None,
        labels: bool | int | None = None,
        arrows: int = 20,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Draw the map on equal axes, with the variables of a formula fit as arrows.

        Parameters
        ----------
        choices : pair of int
            The dimensions, counted from 1.
        color : array or column name, optional
            Groups, which get a legend, or numbers, which get a colour bar.
        labels : bool or int, optional
            Label all objects, none, or so many of the most extreme. By default all, if few.
        arrows : int
            The most variables to draw. The longest are chosen.
        ax : Axes, optional
            Where to draw.

        Returns
        -------
        Axes
        """
        from statdr.plots.biplot import draw_biplot
        from statdr.plots.configurations import draw_configuration

        pair, measure = drawing.plane(choices, self._points.shape[1]), self._objects.measure
        points = self.points.set_axis(self._titles(), axis=1).iloc[:, pair]
        shades = drawing.colouring(color, self._objects.rows, measure and measure.design)
        if whole("arrows", arrows, 0) == 0 or measure is None:
            return draw_configuration(points, color=shades, labels=labels, ax=ax)
        tips = self.loadings.iloc[:, pair].dropna()
        return draw_biplot(points, tips, color=shades, labels=labels, most_arrows=arrows, ax=ax)

    plot = biplot

    def _fitted(self, frame: pd.DataFrame) -> bool:
        """Tell whether `frame` holds the very rows that a formula fit was made from."""
        measure = self._objects.measure
        assert measure is not None
        values = measure.values(measure.new_rows(frame))
        return np.array_equal(values, measure.values(), equal_nan=True)

    def _directions(self) -> pd.DataFrame:
        return self.points

    def _signed(self, signs: Array) -> Self:
        return replace(self, _points=self._points * signs)

    def _loadings(self) -> Array:
        """Return each variable's correlation with each axis, over the rows that have it."""
        assert self._objects.measure is not None
        values = self._objects.measure.values()
        seen = ~np.isnan(values)
        counts = np.maximum(seen.sum(axis=0), 1)
        means = np.nansum(values, axis=0) / counts
        centred = np.where(seen, values - means, 0)
        squares = np.sum(centred**2, axis=0)
        spread = seen.T @ self._points**2 - (seen.T @ self._points) ** 2 / counts[:, None]
        both = np.where(is_constant(means, squares, counts), 0, squares)[:, None] * spread
        return centred.T @ self._points / np.sqrt(np.where(both > 0, both, np.nan))

    def _place(self, newdata: Any) -> tuple[Array, pd.Index]:
        raise NotImplementedError

    def _titles(self) -> list[str]:
        return list(self.points.columns)

    def _points_table(self) -> Table:
        return Table("points", self.points, "Points:", significant(4), most=10)
