"""What the results of ``lm`` and ``glm`` share: coefficients, and inference about them."""

import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from statdr.base.caching import cached_property
from statdr.base.checks import counted, flag
from statdr.base.types import Array, Positions
from statdr.linear import anova, collinearity, robust
from statdr.linear.fitted import Fitted
from statdr.tables import Table, coefficient_table
from statdr.tables.inference import as_ratios, inference_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


def unidentifiable(columns: int, rows: int) -> str | None:
    """Say so if there are more coefficients than rows."""
    if columns <= rows:
        return None
    return (
        f"The model is unidentifiable: it has {columns:,} coefficients and only "
        f"{counted(rows, 'row')}, so infinitely many solutions fit equally well. Use pcr or plsr, "
        "or fewer terms."
    )


@dataclass(frozen=True, eq=False, repr=False)
class Regression(Fitted):
    """The members of ``lm``'s and ``glm``'s results that concern the coefficients."""

    _is_lm: ClassVar[bool] = False

    @property
    def rank(self) -> int:
        """The number of independent columns, with the intercept."""
        return self._basis.rank

    @property
    def loglik(self) -> float:
        """The maximised log-likelihood."""
        raise NotImplementedError

    @property
    def aic(self) -> float:
        """Akaike's criterion. As in R, an estimated dispersion counts as a parameter."""
        return 2 * self._parameters - 2 * self.loglik

    @property
    def bic(self) -> float:
        """Schwarz's criterion."""
        return float(np.log(self.nobs)) * self._parameters - 2 * self.loglik

    def coef(self) -> Any:
        """Give the coefficients, ``Intercept`` first, with NaN for aliased columns.

        Returns
        -------
        Series
            For the multinomial, a DataFrame with a column for each class after the baseline.
        """
        values = self._basis.back @ self._effects
        values[~self._basis.reported] = np.nan
        if self.classes is not None and values.ndim == 2:
            return pd.DataFrame(values, self._names, self.classes[1:])
        return pd.Series(values, self._names, name=self._response)

    def coef_table(
        self,
        *,
        level: float = 0.95,
        exponentiate: bool = False,
        cov_type: str | None = None,
        groups: Any = None,
    ) -> pd.DataFrame:
        """Give each coefficient's Wald test and interval.

        Parameters
        ----------
        level : float
            Of the intervals.
        exponentiate : bool
            Turn the estimates and intervals into odds or rate ratios. The standard errors stay on
            the scale of the link.
        cov_type : {"nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster"}, optional
            The model's own covariance, or a sandwich. By default the first, or with `groups` the
            last.
        groups : array or column name, optional
            Each row's cluster. Tests are then t on one fewer than the number of clusters.

        Returns
        -------
        DataFrame
            With columns ``estimate``, ``std_error``, ``statistic``, ``p_value``, ``conf_low`` and
            ``conf_high``. The multinomial's rows are indexed by class and term.
        """
        root, df, _ = self._covariance(cov_type, groups)
        table = inference_table(self._estimates, np.linalg.norm(root, axis=1), df, level)
        return as_ratios(table) if flag("exponentiate", exponentiate) else table

    def vcov(self, *, cov_type: str | None = None, groups: Any = None) -> pd.DataFrame:
        """Give the coefficients' covariance matrix. The arguments are `coef_table`'s."""
        root, names = self._covariance(cov_type, groups)[0], self._estimates.index
        return pd.DataFrame(root @ root.T, names, names)

    def tidy(self, **options: Any) -> pd.DataFrame:
        """Return `coef_table`, whose `options` it takes, with the terms as a column."""
        table = self.coef_table(**options)
        return table.reset_index(names=["class", "term"][-table.index.nlevels :])

    def alias(self) -> pd.DataFrame:
        """Name each exact dependence among the columns.

        Returns
        -------
        DataFrame
            A row for each aliased column, holding the multiples of the other columns that sum to
            it. It has no rows if the model has full rank.
        """
        basis, names = self._basis, self._names
        return pd.DataFrame(basis.aliases.T, names[~basis.kept], names[basis.kept], copy=True)

    def vif(self) -> Any:
        """Give the factor by which collinearity inflates each term's variance, as car does.

        Returns
        -------
        Series or DataFrame
            A Series if every term is one column, and otherwise the columns ``GVIF``, ``Df`` and
            ``GVIF^(1/(2*Df))``. A term that takes part in an exact dependence gets infinity.
        """
        root = self._root if self._effects.ndim == 1 else np.eye(self.rank)
        table = collinearity.inflation(self._basis, root, self._design.recipe.terms)
        return table["GVIF"].rename("VIF") if (table["Df"] == 1).all() else table

    def coefplot(self, *, ax: "Axes | None" = None, **options: Any) -> "Axes":
        """Plot the slopes with their intervals. The `options` are `coef_table`'s."""
        from statdr.plots.intervals import draw_intervals

        table = self.coef_table(**options)
        slopes = np.arange(len(table)) % len(self._names) >= self._basis.constant
        table = table[slopes].dropna(subset="estimate")
        if table.index.nlevels > 1:
            table.index = [f"{name}: {term}" for name, term in table.index]
        ratios = bool(options.get("exponentiate"))
        label = f"{'Ratio' if ratios else 'Coefficient'} per unit"
        label += f", with {100 * options.get('level', 0.95):g}% interval"
        return draw_intervals(table, xlabel=label, null=float(ratios), ax=ax)

    @cached_property
    def _names(self) -> pd.Index:
        names = ["Intercept"] * self._basis.constant + self._design.columns.tolist()
        return pd.Index(names, tupleize_cols=False)

    @property
    def _estimates(self) -> pd.Series:
        """The coefficients as one vector, class by class."""
        values = self.coef()
        if values.ndim == 1:
            return values
        index = pd.MultiIndex.from_product([values.columns, values.index], names=["class", "term"])
        return pd.Series(values.to_numpy().ravel("F"), index)

    @property
    def _formula(self) -> str:
        return textwrap.shorten(str(self._design.recipe.formula), 300, placeholder=" ...")

    @property
    def _equations(self) -> int:
        return self._effects.shape[1] if self._effects.ndim == 2 else 1

    @property
    def _parameters(self) -> int:
        return self._effects.size + self._family.has_dispersion

    @property
    def _ranks(self) -> Positions:
        """The rank with no terms, and as each is added."""
        ends = [0, *(columns.stop for columns in self._design.recipe.terms.values())]
        return np.append(0, np.cumsum(self._basis.kept))[np.add(ends, self._basis.constant)]

    def _exog(self) -> pd.DataFrame:
        """Return the columns that have coefficients, for statsmodels."""
        design, reported = self._design, self._basis.reported
        values = np.hstack(
            [np.ones((len(design.rows), self._basis.constant)), design.matrix.read()]
        )
        values = values if reported.all() else values[:, reported]
        return pd.DataFrame(values, design.rows.index, self._names[reported].map(str), copy=False)

    def _covariance(self, cov_type: str | None, groups: Any) -> tuple[Array, float, str | None]:
        """Return a root of the covariance, the tests' degrees of freedom, and a note on it."""
        kind, basis = robust.read_cov_type(cov_type, groups), self._basis
        root, df, note = self._root * np.sqrt(self.dispersion), self._df, None
        if kind != "nonrobust":
            root, clusters = self._sandwich().root(kind, groups)
            note = f"Standard errors: robust ({kind})."
            if clusters:
                df, note = clusters - 1, f"Standard errors: robust to {clusters:,} clusters."
        root = basis.back @ root.reshape(self._equations, basis.rank, root.shape[1])
        root[:, ~basis.reported] = np.nan
        return np.concatenate(root), df, note

    def _sandwich(self) -> robust.Sandwich:
        design, x = self._design, self._basis.coordinates(self._design.matrix)
        return robust.Sandwich(
            design, self._family, self._outcome, x, self._eta, self._root, self._is_lm
        )

    def _coefficients(self, cov_type: str | None, groups: Any) -> list[str | Table | None]:
        """Return a summary's table of coefficients, and the notes below it."""
        root, df, note = self._covariance(cov_type, groups)
        table = inference_table(self._estimates, np.linalg.norm(root, axis=1), df)
        caption, aliased, aliases = "Coefficients:", len(self._names) - self.rank, None
        if aliased:
            caption += f" ({aliased:,} not defined because of singularities)"
            if self._basis.reported.all():
                caption = f"Coefficients: (the minimum-norm solution; rank {self.rank:,})"
            aliases = unidentifiable(len(self._names), self.nobs)
            aliases = aliases or "Aliased:\n" + collinearity.equations(self.alias())
        codes = "Signif. codes: 0 '***' 0.001 '**' 0.01 '*' 0.05 '.' 0.1 ' ' 1"
        notes = "\n".join(filter(None, [(table["p_value"] < 0.1).any() and codes, note]))
        test = "z" if np.isinf(df) else "t"
        return [coefficient_table("coefficients", table, caption, test), notes, aliases]

    def _compare(self, others: tuple["Regression", ...], test: str) -> pd.DataFrame:
        """Test this model and the `others`, each against the one before."""
        for other in others:
            if type(other) is not type(self):
                raise TypeError(
                    f"anova compares fits of one kind, not a {type(self).__name__} with a "
                    f"{type(other).__name__}."
                )
            ours, theirs = self._outcome, other._outcome
            if (other.family, other._family.link) != (self.family, self._family.link):
                raise ValueError("The models must have the same family and link.")
            if not other._design.rows.index.equals(self._design.rows.index):
                raise ValueError(
                    f"The models were fitted to different rows ({self.nobs:,} and {other.nobs:,}). "
                    "Drop the incomplete rows first, and fit both to the rest."
                )
            if not (
                np.array_equal(ours.y, theirs.y) and np.array_equal(ours.weights, theirs.weights)
            ):
                raise ValueError("The models must have the same response and weights.")
        fits = (self, *others)
        df = np.array([fit.df_residual for fit in fits])
        deviances = np.array([fit.deviance for fit in fits])
        labels = [fit._design.recipe.formula for fit in fits]
        return anova.compare(labels, df, deviances, fits[df.argmin()].dispersion, test)
