"""The result of ``prcomp`` and ``princomp``."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statdr.base.checks import flag, number, whole
from statdr.base.types import Array
from statdr.design import Design, Recipe, apply_recipe
from statdr.numerics.moments import sample_size
from statdr.ordination import OrdinationResult, drawing
from statdr.tables import Summary, Table, fixed, significant

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class PCA(OrdinationResult):
    """Principal components. The first element of each loading vector is non-negative."""

    _recipe: Recipe
    _variances: Array
    _preparation: str
    _given_rows: int | None = None

    @cached_property
    def sdev(self) -> pd.Series:
        """The standard deviation of each component computed, even those that `tol` dropped."""
        names = self._ordination.axes
        if len(names) < len(self._variances):
            names = pd.Index([f"PC{k + 1}" for k in range(len(self._variances))])
        return pd.Series(np.sqrt(self._variances), index=names, name="sdev")

    @property
    def pve(self) -> pd.Series:
        """Each component's share of the total variance."""
        return (self.sdev**2 / self._ordination.found.total).rename("pve")

    @cached_property
    def loadings(self) -> pd.DataFrame:
        """Variables by components, each column of unit length."""
        return self._ordination.by_column(self._ordination.found.vectors)

    @cached_property
    def scores(self) -> pd.DataFrame | None:
        """Rows by components; None if the fit had only a covariance matrix."""
        axes = self._ordination
        return None if axes.rows is None else axes.by_row(axes.scores)

    @property
    def rotation(self) -> pd.DataFrame:
        """Prcomp's name for `loadings`."""
        return self.loadings

    @property
    def x(self) -> pd.DataFrame | None:
        """Prcomp's name for `scores`."""
        return self.scores

    @property
    def center(self) -> pd.Series:
        """What was subtracted from each variable; zeros without centring."""
        return pd.Series(self._ordination.found.center, self._ordination.columns, name="center")

    @property
    def scale(self) -> pd.Series:
        """What each variable was divided by; ones without scaling."""
        return pd.Series(self._ordination.found.scale, self._ordination.columns, name="scale")

    @property
    def n_obs(self) -> int | None:
        """The number of rows used."""
        rows = self._ordination.rows
        return self._given_rows or (None if rows is None else len(rows))

    def predict(self, newdata: Any = None) -> pd.DataFrame:
        """Give the scores of new rows.

        Parameters
        ----------
        newdata : table, optional
            Its columns are matched by name. By default, the training rows.

        Returns
        -------
        DataFrame
            One row for each row given, NaN where that is incomplete.
        """
        axes = self._ordination
        if newdata is None:
            return axes.by_row(axes.scores.copy())
        design, scores = self._project(newdata)
        return design.rows.label(scores, axes.axes)

    def reconstruct(self, ncomp: int | None = None, *, newdata: Any = None) -> pd.DataFrame:
        """Approximate the table from its first components, in its own units.

        Parameters
        ----------
        ncomp : int, optional
            By default, all that were kept.
        newdata : table, optional
            Other rows to approximate.

        Returns
        -------
        DataFrame
        """
        axes = self._ordination
        count = len(axes.axes) if ncomp is None else whole("ncomp", ncomp, 0, len(axes.axes))
        if newdata is None:
            scores, rows = axes.scores, axes.rows
        else:
            design, scores = self._project(newdata)
            rows = design.rows
        assert rows is not None
        return rows.label(axes.rebuild(scores[:, :count]), axes.columns)

    def summary(self, loadings: bool = False, *, cutoff: float = 0.1) -> Summary:
        """Tabulate the importance of the components.

        Parameters
        ----------
        loadings : bool
            Show the loadings too.
        cutoff : float
            Loadings smaller than this print as blanks.

        Returns
        -------
        Summary
            With the tables ``importance`` and, on request, ``loadings``.
        """
        axes = self._ordination
        kept = len(axes.axes)
        sdev, shares = np.sqrt(axes.found.variances), axes.shares
        names = ["Standard deviation", "Proportion of Variance", "Cumulative Proportion"]
        importance = pd.DataFrame([sdev, shares, shares.cumsum()], names, axes.axes)
        possible = min(len(axes.columns), len(axes.columns if axes.rows is None else axes.rows))
        which = (
            "components" if kept == possible else f"first k={kept} (out of {possible}) components"
        )
        shown, digits = importance, 7
        if axes.axes[0] == "PC1":
            shown, digits = pd.concat([importance.iloc[:1], importance.iloc[1:].round(5)]), 4
        caption = f"Importance of {which}:"
        blanked = fixed(3, blank_below=number("cutoff", cutoff))
        return Summary(
            Table("importance", importance, caption, significant(digits), most=100, shown=shown),
            Table("loadings", self.loadings, "Loadings:", blanked)
            if flag("loadings", loadings)
            else None,
            self._footnote(),
        )

    def biplot(
        self,
        choices: tuple[int, int] = (1, 2),
        *,
        scale: float = 1,
        pc_biplot: bool = False,
        color: Any = None,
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
        axes = self._ordination
        pair = drawing.plane(choices, len(axes.axes))
        scores = axes.scores[:, pair]
        assert axes.rows is not None
        n = len(axes.rows)
        return drawing.biplot(
            pd.DataFrame(
                scores, axes.rows.index, drawing.axis_titles(axes.axes[pair], axes.shares[pair])
            ),
            self.loadings.iloc[:, pair],
            np.sqrt(axes.found.variances[pair]),
            n=n if axes.weights is None else sample_size(axes.weights.sum(), n),
            scale=scale,
            pc_biplot=pc_biplot,
            color=drawing.colouring(
                color, axes.rows, axes.source if isinstance(axes.source, Design) else None
            ),
            labels=labels,
            arrows=arrows,
            ax=ax,
        )

    def __repr__(self) -> str:
        sdev = Table(
            "sdev", self.sdev.to_frame("").T, "Standard deviations:", significant(7), most=10
        )
        loadings = Table("loadings", self.loadings, "Loadings:", fixed(4), most=10)
        return repr(Summary(sdev, loadings, self._footnote()))

    def _project(self, newdata: Any) -> tuple[Design, Array]:
        if np.isnan(self._ordination.found.center).any():
            raise ValueError('New rows need a centre. Pass covmat={"cov": ..., "center": ...}.')
        design = apply_recipe(self._recipe, newdata)
        return design, self._ordination.found.project(design.matrix)

    def _footnote(self) -> str:
        axes = self._ordination
        weighted = "" if axes.weights is None else "; weighted"
        rows = "" if axes.rows is None else f" {axes.rows.describe()}."
        return f"{self._preparation}{weighted}.{rows}"
