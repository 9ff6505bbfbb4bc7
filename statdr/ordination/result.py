"""The methods that PCA, CA, MCA and FAMD results all offer."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, ClassVar, Self

import pandas as pd

from statdr.base.checks import one_of
from statdr.base.result import Result
from statdr.ordination import drawing
from statdr.ordination.axes import Ordination
from statdr.ordination.signs import align_signs, flip_signs

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class OrdinationResult(Result):
    """A result that holds an `Ordination`, and derives all that has a sign from it."""

    _ordination: Ordination
    _measure: ClassVar[str] = "variance"

    @property
    def pve(self) -> pd.Series:
        """Each component's share of the total variance, or inertia."""
        return pd.Series(self._ordination.shares, index=self._ordination.axes, name="pve")

    def flip(self, *components: int) -> Self:
        """Negate the loadings and scores of some components.

        Parameters
        ----------
        *components : int
            Counted from 1. By default, all.

        Returns
        -------
        result
            A new result of the same kind.
        """
        signs = flip_signs(components, len(self._ordination.axes))
        return replace(self, _ordination=self._ordination.signed(signs))

    def align(self, other: Any) -> Self:
        """Flip components to agree with another result or a printed table of loadings.

        Parameters
        ----------
        other : result, DataFrame or array
            Variables by components. Rows are matched by label, or in order if they have none.
            It may have fewer rows or columns than this result, and blanks.

        Returns
        -------
        result
            A new result of the same kind.
        """
        axes = self._ordination
        signs = align_signs(axes.by_column(axes.found.vectors), other)
        return replace(self, _ordination=axes.signed(signs))

    def contributions(self, which: str = "columns") -> pd.DataFrame:
        """Give each point's percentage of each component's variance.

        Parameters
        ----------
        which : {"columns", "rows"}
            The points. ``"variables"`` is another name for the columns.

        Returns
        -------
        DataFrame
            Points by components. Each column sums to 100.
        """
        return self._ordination.contributions(side(which))

    def cos2(self, which: str = "columns") -> pd.DataFrame:
        """Give each component's share of each point's squared distance from the centre.

        Parameters
        ----------
        which : {"columns", "rows"}
            The points. ``"variables"`` is another name for the columns.

        Returns
        -------
        DataFrame
            Points by components. Over all components, each row sums to 1.
        """
        return self._ordination.cos2(side(which))

    def screeplot(
        self,
        kind: str = "variance",
        *,
        type: str | None = None,
        npcs: int | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Plot how much each component explains.

        Parameters
        ----------
        kind : {"variance", "pve", "cumulative"}
            Variances, as R draws; their shares of the total; or the running sum of those.
        type : {"barplot", "lines"}, optional
            By default, bars for variances and lines for shares.
        npcs : int, optional
            How many components to show; by default at most ten.
        ax : Axes, optional
            Where to draw.

        Returns
        -------
        Axes
        """
        found = self._ordination.found
        return drawing.screeplot(
            found.variances,
            found.total,
            kind=kind,
            type=type,
            npcs=npcs,
            ax=ax,
            measure=self._measure,
        )


def side(which: str) -> str:
    """Return "rows" or "columns", for any of their spellings."""
    options = ("rows", "row", "columns", "column", "cols", "col", "variables")
    return "rows" if one_of("which", which, options).startswith("row") else "columns"
