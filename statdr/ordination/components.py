"""The tables that PCA, CA, MCA and FAMD results all offer."""

from dataclasses import dataclass, replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd

from statdr.base.checks import one_of
from statdr.base.types import Array
from statdr.design import Design, Rows
from statdr.numerics.decompose import Decomposition
from statdr.numerics.matrix import Matrix
from statdr.ordination import supplementary, tidy
from statdr.ordination.axes import Ordination
from statdr.ordination.sampling import Sampling
from statdr.ordination.signs import Signed
from statdr.ordination.supplementary import Supplementary


@dataclass(frozen=True, eq=False, repr=False)
class Components(Signed):
    """A result that holds an `Ordination`, and derives all that has a sign from it.

    A method supplies `_new_rows` and `_sampling`, and overrides the other private methods where
    it reports something other than the decomposition itself.
    """

    _ordination: Ordination
    _measure: ClassVar[str] = "variance"

    def _new_rows(self, newdata: Any) -> tuple[Rows, Matrix]:
        """Return new rows as the fitted table has them, before centring and scaling."""
        raise NotImplementedError

    def _sampling(self) -> Sampling:
        """Return how the table arose."""
        raise NotImplementedError

    def _spectrum(self) -> tuple[Array, float]:
        """Return the variances, or inertias, as reported, and their total."""
        return self._ordination.found.variances, self._ordination.found.total

    def _loadings(self, found: Decomposition) -> Array:
        """Return the loadings, as reported, of this decomposition or of a resample's."""
        return found.vectors

    def _coordinates(self, scores: Array) -> Array:
        """Return what `predict` reports for rows with these scores."""
        return scores

    def _table(self) -> pd.DataFrame | None:
        """Return the user's table, if the fit still has it."""
        source = self._ordination.source
        return source.extras if isinstance(source, Design) else None

    def _directions(self) -> pd.DataFrame:
        return self._ordination.by_column(self._ordination.found.vectors)

    def _signed(self, signs: Array) -> Self:
        return replace(self, _ordination=self._ordination.signed(signs))

    @property
    def pve(self) -> pd.Series:
        """Each component's share of the total variance, or inertia."""
        variances, total = self._spectrum()
        return pd.Series(variances / total, index=self._ordination.axes, name="pve")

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
            return axes.by_row(self._coordinates(axes.scores.copy()))
        rows, matrix = self._new_rows(newdata)
        return rows.label(self._coordinates(axes.found.project(matrix)), axes.axes)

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

    def supplementary(self, data: Any) -> Supplementary:
        """Relate further variables and factors to the components, which they do not change.

        Parameters
        ----------
        data : column name, list of names, Series or table
            Columns of the fitted table, or values for its rows, matched by label. Each is used on
            the rows where it is present.

        Returns
        -------
        Supplementary

        Examples
        --------
        >>> fit = sd.prcomp("~ . - Species", sd.data("iris"), scale=True)
        >>> fit.supplementary("Species").eta2["PC1"].round(3).tolist()
        [0.935]
        """
        return supplementary.variables(self, data)

    def supplementary_rows(self, newdata: Any) -> Supplementary:
        """Place further rows on the components, and say how well they show there.

        Parameters
        ----------
        newdata : table
            As for `predict`.

        Returns
        -------
        Supplementary
        """
        return supplementary.rows(self, newdata)

    def tidy(self, matrix: str = "scores") -> pd.DataFrame:
        """Give a part of the fit as a long table, as broom does.

        Parameters
        ----------
        matrix : {"scores", "loadings", "eigenvalues"}
            Broom's other spellings, such as ``"u"``, ``"v"`` and ``"d"``, work too.

        Returns
        -------
        DataFrame
            With the columns ``row`` or ``column``, ``PC`` and ``value``; or ``PC``, ``std_dev``,
            ``percent``, ``cumulative`` and ``eigenvalue``.
        """
        axes, which = self._ordination, tidy.which_matrix(matrix)
        if which == "eigenvalues":
            return tidy.eigenvalue_table(*self._spectrum())
        if which == "loadings":
            return tidy.long_form(axes.by_column(self._loadings(axes.found)), "column")
        return tidy.long_form(self.predict(), "row")

    def glance(self) -> pd.DataFrame:
        """Describe the fit in one row: its size, the total variance, and the share kept."""
        axes, (variances, total) = self._ordination, self._spectrum()
        row = {
            "nobs": np.nan if axes.rows is None else len(axes.rows),
            "ncol": len(axes.columns),
            "ncomp": len(axes.axes),
            f"total_{self._measure}": total,
            "pve": variances[: len(axes.axes)].sum() / total,
        }
        return pd.DataFrame([row])

    def augment(self, data: Any = None) -> pd.DataFrame:
        """Add each row's scores to a table, as the columns ``.fittedPC1``, ``.fittedPC2``...

        Parameters
        ----------
        data : table, optional
            The fitted table, or new rows. Without it, the training rows' scores come alone.

        Returns
        -------
        DataFrame
        """
        return tidy.with_scores(data, self.predict(data))


def side(which: str) -> str:
    """Return "rows" or "columns", for any of their spellings."""
    options = ("rows", "row", "columns", "column", "cols", "col", "variables")
    return "rows" if one_of("which", which, options).startswith("row") else "columns"
