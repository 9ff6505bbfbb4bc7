"""The result of ``glm``."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statdr.base.caching import cached_property
from statdr.base.checks import one_of
from statdr.base.types import Array
from statdr.design.response import describe_response
from statdr.linear import anova, irls
from statdr.linear.likelihood import log_likelihood
from statdr.linear.result import Regression
from statdr.tables import Summary


@dataclass(frozen=True, eq=False, repr=False)
class GeneralizedLinearModel(Regression):
    """A generalised linear model, fitted by maximum likelihood."""

    _solution: irls.Solution

    @property
    def link(self) -> str:
        """The name of the link function."""
        return self._family.link

    @property
    def converged(self) -> bool:
        """Whether a maximum was found. Separated data have none."""
        return self._solution.converged

    @property
    def iterations(self) -> int:
        """The number of steps taken."""
        return self._solution.iterations

    @property
    def separation(self) -> str | None:
        """``"complete"`` or ``"quasi-complete"`` if the data are separated, and otherwise None."""
        found = self._solution.separation
        return None if found is None else "complete" if found.complete else "quasi-complete"

    @property
    def df_residual(self) -> int:
        """The rows less the rank, for each equation of a multinomial."""
        return (self.nobs - self.rank) * self._equations

    @property
    def df_null(self) -> int:
        """The degrees of freedom of `null_deviance`."""
        return (self.nobs - self._basis.constant) * self._equations

    @cached_property
    def dispersion(self) -> float:
        """Pearson's chi-square over its degrees of freedom; 1 if the family fixes it."""
        return irls.dispersion(self._family, self._outcome, self._solution)

    @cached_property
    def null_deviance(self) -> float:
        """The deviance with only the intercept and the offset."""
        return self._deviance_on(np.ones((len(self._eta), self._basis.constant)))

    @cached_property
    def loglik(self) -> float:
        """The maximised log-likelihood. A quasi family has none, and gives NaN."""
        return log_likelihood(self._family, self._outcome, self._solution)

    @cached_property
    def residuals(self) -> Any:
        """The deviance residuals, as in R; for the multinomial, indicators less probabilities."""
        return self.resid("deviance" if self._effects.ndim == 1 else "response")

    @cached_property
    def model(self) -> Any:
        """Statsmodels' ``GLM`` or ``MNLogit`` results, on the columns that are not aliased."""
        from statdr.linear.wrapping import glm_results

        basis = self._basis
        return glm_results(
            self._family,
            self._outcome.take(np.arange(len(self._eta))),
            self._exog(),
            self._solution,
            self.dispersion,
            response=str(self._response),
            back=basis.back[basis.reported],
            constant=bool(basis.constant),
        )

    def anova(self, *others: "GeneralizedLinearModel", test: str | None = None) -> pd.DataFrame:
        """Analyse the deviance of the terms in their order, or compare this model with others.

        Parameters
        ----------
        *others : GeneralizedLinearModel
            Nested models of the same rows. Each is tested against the one before.
        test : {"Chisq", "LRT", "F"}, optional
            The first two are the same. By default, F if the dispersion is estimated.

        Returns
        -------
        DataFrame
            With R's columns.
        """
        estimated = self._family.has_dispersion
        test = one_of("test", test or ("F" if estimated else "Chisq"), ("Chisq", "LRT", "F"))
        if test == "F" and not estimated:
            raise ValueError(f'The {self.family} family has no dispersion to test by. Use "Chisq".')
        if others:
            return self._compare(others, test)
        x, ranks = self._basis.coordinates(self._design.matrix), self._ranks
        known = {rank: self._deviance_on(x[:, :rank]) for rank in set(ranks) - {self.rank}}
        deviances = np.array([known.get(rank, self.deviance) for rank in ranks])
        labels, df = ["NULL", *self._design.recipe.terms], (self.nobs - ranks) * self._equations
        table = anova.compare(labels, df, deviances, self.dispersion, test)
        return table.iloc[:, [2, 3, 0, 1, *range(4, table.shape[1])]]

    def glance(self) -> pd.DataFrame:
        """Return the fit's statistics as one row."""
        names = (
            "null_deviance df_null loglik aic bic deviance df_residual nobs dispersion converged"
        )
        return pd.DataFrame([{name: getattr(self, name) for name in names.split()}])

    def summary(self, *, cov_type: str | None = None, groups: Any = None) -> Summary:
        """Report the fit in R's layout.

        Parameters
        ----------
        cov_type, groups
            As in `coef_table`.

        Returns
        -------
        Summary
            With the table ``coefficients``.
        """
        return Summary(
            repr(self),
            self._complaint,
            *self._coefficients(cov_type, groups),
            f"(Dispersion parameter for {self.family} family taken to be {self.dispersion:.7g})",
            f"    Null deviance: {self.null_deviance:.6g} on {self.df_null} degrees of freedom\n"
            f"Residual deviance: {self.deviance:.6g} on {self.df_residual} degrees of freedom\n"
            f"AIC: {'NA' if np.isnan(self.aic) else format(self.aic, '.6g')}",
            f"Number of iterations: {self.iterations}",
        )

    def __repr__(self) -> str:
        design, response = self._design, describe_response(self._design)
        if self.classes is not None and self._effects.ndim == 2:
            response = f"{self._response} (against {self.classes[0]})"
        notes = "; weighted" * (design.weights is not None)
        if not self.converged:
            notes += f"; {self.separation} separation" if self.separation else "; not converged"
        return (
            f"Generalised linear model ({self.family}, {self.link} link): {self._formula}\n"
            f"Response {response}{notes}. {design.rows.describe()}."
        )

    @property
    def _root(self) -> Array:
        return self._solution.inverse_root

    @property
    def _eta(self) -> Array:  # type: ignore[override]
        return self._solution.eta

    @property
    def _complaint(self) -> str | None:
        """What is wrong with the fit, with the columns whose estimates run away."""
        found, basis = self._solution.separation, self._basis
        if found is None:
            return self._solution.complaint
        moves = basis.back @ found.directions.reshape(self._equations, basis.rank, -1)
        sizes = np.abs(moves) * basis.norms[:, None]
        free = np.any(
            sizes > 1e-6 * sizes[:, basis.constant :].max(axis=(0, 1), initial=0), axis=(0, 2)
        )
        return found.describe(self._names[free].tolist())

    def _deviance_on(self, x: Array) -> float:
        """Return the deviance of a smaller model, or NaN if it can give no possible means."""
        try:
            return irls.fit_glm(self._family, x, self._outcome).deviance
        except irls.ImpossibleMeansError:
            return np.nan
