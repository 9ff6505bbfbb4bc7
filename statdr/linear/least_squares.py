"""The result of ``lm``."""

from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
import pandas as pd

from statdr.base.caching import cached_property
from statdr.design.response import describe_response, net_response
from statdr.linear.anova import variance_table
from statdr.linear.likelihood import normal_log_likelihood
from statdr.linear.result import Regression
from statdr.numerics.moments import EPS
from statdr.tables import Summary, Table, p_values


@dataclass(frozen=True, eq=False, repr=False)
class LinearModel(Regression):
    """A linear model, fitted by least squares."""

    _is_lm: ClassVar[bool] = True

    @property
    def sigma(self) -> float:
        """The residual standard error."""
        return float(np.sqrt(self.dispersion))

    @property
    def r_squared(self) -> float:
        """The share of the variance explained; with no intercept, of the squares about zero."""
        total = self._explained + self.deviance
        return self._explained / total if total > self._rounding else np.nan

    @property
    def adj_r_squared(self) -> float:
        """`r_squared`, adjusted for the number of coefficients."""
        shrink = (self.nobs - self._basis.constant) / (self.df_residual or np.nan)
        return 1 - (1 - self.r_squared) * shrink

    @property
    def loglik(self) -> float:
        """The maximised log-likelihood."""
        return normal_log_likelihood(self.deviance, self.nobs, self._design.log_weights)

    @cached_property
    def model(self) -> Any:
        """Statsmodels' results, for the response less any offset on the columns not aliased."""
        from statdr.linear.wrapping import least_squares_results, results_from_sums

        basis = self._basis
        back = basis.back[basis.reported]
        if not self._design.in_memory:
            return results_from_sums(
                pd.Series(back @ self._effects, self._names[basis.reported].map(str)),
                back,
                response=str(self._response),
                count=self.nobs,
                residual_squares=self.deviance,
                total_squares=self._explained + self.deviance,
                log_weights=self._design.log_weights,
                constant=bool(basis.constant),
            )
        y, exog = net_response(self._design)[:, 0].copy(), self._exog()
        return least_squares_results(
            pd.Series(y, exog.index, name=str(self._response)),
            exog,
            None if self._design.weights is None else self._design.weights.copy(),
            back @ self._effects,
            back,
            constant=bool(basis.constant),
        )

    def anova(self, *others: "LinearModel") -> pd.DataFrame:
        """Test the terms in their order, or compare this model with others.

        Parameters
        ----------
        *others : LinearModel
            Nested models of the same rows. Each is tested against the one before.

        Returns
        -------
        DataFrame
            With R's columns. Terms that are wholly aliased are left out.
        """
        if others:
            headings = {"Resid. Df": "Res.Df", "Resid. Dev": "RSS", "Deviance": "Sum of Sq"}
            return self._compare(others, "F").rename(columns=headings)
        ranks = self._ranks
        df = np.diff(ranks)
        terms = [term for term, count in zip(self._design.recipe.terms, df, strict=True) if count]
        squares = np.add.reduceat(self._effects**2, ranks[:-1][df > 0])
        df = np.append(df[df > 0], self.df_residual)
        return variance_table(terms, df, np.append(squares, self.deviance))

    def glance(self) -> pd.DataFrame:
        """Return the fit's statistics as one row. ``statistic`` is F for all the terms."""
        from scipy.special import fdtrc

        df = self.rank - self._basis.constant
        with np.errstate(all="ignore"):
            statistic = np.divide(self._explained, df * self.dispersion)
        statistic = np.nan if np.isnan(self.r_squared) else statistic
        row = {name: getattr(self, name) for name in ("r_squared", "adj_r_squared", "sigma")}
        row |= {"statistic": statistic, "p_value": fdtrc(df, self.df_residual, statistic), "df": df}
        rest = ("loglik", "aic", "bic", "deviance", "df_residual", "nobs")
        return pd.DataFrame([row | {name: getattr(self, name) for name in rest}])

    def summary(self, *, cov_type: str | None = None, groups: Any = None) -> Summary:
        """Report the fit in R's layout.

        Parameters
        ----------
        cov_type, groups
            As in `coef_table`.

        Returns
        -------
        Summary
            With the tables ``residuals`` and ``coefficients``.
        """
        coefficients = self._coefficients(cov_type, groups)
        if not self.df_residual:
            exact = f"All {self.nobs:,} residuals are 0: there are no residual degrees of freedom."
            return Summary(repr(self), exact, *coefficients)
        lines = [
            f"Residual standard error: {self.sigma:.4g} on {self.df_residual} degrees of freedom"
        ]
        row = self.glance().iloc[0]
        if row["df"]:
            about = "" if self._basis.constant else " (about zero)"
            plain = "" if cov_type in (None, "nonrobust") and groups is None else " (not robust)"
            lines += [
                f"Multiple R-squared{about}: {self.r_squared:.4g}, Adjusted R-squared: "
                f"{self.adj_r_squared:.4g}",
                f"F-statistic{plain}: {row['statistic']:.4g} on {row['df']:.0f} and "
                f"{self.df_residual} DF, p-value: {p_values([row['p_value']])[0]}",
            ]
        if self.deviance <= self._rounding:
            lines.append("The fit is perfect up to rounding, so its tests mean nothing.")
        return Summary(repr(self), self._quartiles(), *coefficients, "\n".join(lines))

    def __repr__(self) -> str:
        design = self._design
        weighted = "" if design.weights is None else "; weighted"
        return (
            f"Linear model: {self._formula}\n"
            f"Response {describe_response(design)}{weighted}. {design.rows.describe()}."
        )

    @property
    def _explained(self) -> float:
        return float(np.sum(self._effects[self._basis.constant :] ** 2))

    @property
    def _rounding(self) -> float:
        """The sum of squares that rounding the response could leave."""
        return (4 * EPS) ** 2 * float(np.sum(self._effects**2))

    def _quartiles(self) -> Table | None:
        """Return the residuals' five numbers, which need all the rows in memory."""
        if not self._design.in_memory:
            return None
        values = np.quantile(self._resid("deviance"), [np.linspace(0, 1, 5)])
        table = pd.DataFrame(values, [""], ["Min", "1Q", "Median", "3Q", "Max"])
        caption = "Residuals:" if self._design.weights is None else "Weighted Residuals:"
        return Table("residuals", table, caption)
