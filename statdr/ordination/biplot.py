"""R's biplot, for every result that has scores and loadings."""

from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from statdr.base.checks import flag, number, whole
from statdr.base.types import Array
from statdr.ordination.drawing import ellipse_level

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Plane(NamedTuple):
    """Two components of a fit to `n` rows. The axes' titles label the scores' columns."""

    scores: pd.DataFrame
    loadings: pd.DataFrame
    sdev: Array
    n: float
    weights: Array | None


class HasBiplot:
    """Gives ``biplot`` to a result that supplies `_plane` and `_colouring`."""

    def biplot(
        self,
        choices: tuple[int, int] = (1, 2),
        *,
        scale: float = 1,
        pc_biplot: bool = False,
        color: Any = None,
        ellipse: bool | float = False,
        labels: bool | int | None = None,
        arrows: int = 20,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Plot the rows as points and the variables as arrows, with R's scaling.

        Parameters
        ----------
        choices : pair of int
            The components, counted from 1.
        scale : float
            From 0 to 1. Scores are divided, and loadings multiplied, by
            ``(sdev * sqrt(n)) ** scale``; 0 shows both as they are.
        pc_biplot : bool
            Divide that factor by ``sqrt(n)``, so that arrows' inner products are covariances.
        color : array or column name, optional
            Groups, which get a legend, or numbers, which get a colour bar.
        ellipse : bool or float
            Draw each group's centre, and the normal ellipse that holds 95%, or this share, of it.
        labels : bool or int, optional
            Label all rows, none, or so many of the most extreme. By default all, if they are few.
        arrows : int
            The most variables to draw as arrows. The longest are chosen.
        ax : Axes, optional
            Where to draw.

        Returns
        -------
        Axes
            In the units of the points. The arrows are read on the top and right.
        """
        from statdr.plots.biplot import draw_biplot

        plane, groups = self._plane(choices), self._colouring(color)
        root = np.sqrt(plane.n)
        stretch = (np.where(plane.sdev > 0, plane.sdev, 1) * root) ** number("scale", scale, 0, 1)
        if flag("pc_biplot", pc_biplot):
            stretch = stretch / root
        return draw_biplot(
            plane.scores / stretch,
            plane.loadings * stretch,
            color=groups,
            labels=labels,
            most_arrows=whole("arrows", arrows, 0),
            ellipse=ellipse_level(ellipse, groups),
            weights=plane.weights,
            ax=ax,
        )

    def _plane(self, choices: Any) -> Plane:
        """Return the two components that `choices` counts from 1."""
        raise NotImplementedError

    def _colouring(self, color: Any) -> pd.Series | None:
        """Return a user's `color` for the rows of `_plane`."""
        raise NotImplementedError
