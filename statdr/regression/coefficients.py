"""The part of a result that gives, tests and plots its coefficients."""

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statdr.base.caching import cached_property
from statdr.base.checks import flag, generator, whole
from statdr.base.types import Array, Seed
from statdr.regression import inference
from statdr.regression.components import RegressionComponents
from statdr.tables.inference import as_ratios, inference_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Coefficients(RegressionComponents):
    """The coefficients of a regression on components."""

    @property
    def model(self) -> Any:
        """Statsmodels' results for the response on the scores; a dict of them for several.

        Its tests are conditional on the scores, and so invalid for `plsr` and with ``screen``.
        """
        found = self._results
        return (
            found[0] if len(found) == 1 else dict(zip(self._models.equations, found, strict=True))
        )

    def coef(
        self, ncomp: int | None = None, *, standardized: bool = False, exponentiate: bool = False
    ) -> Any:
        """Give the coefficients of the original predictors.

        Parameters
        ----------
        ncomp : int, optional
            The size of the model.
        standardized : bool
            Give the slopes per standard deviation of each predictor, with no intercept.
        exponentiate : bool
            Give odds ratios or rate ratios.

        Returns
        -------
        Series or DataFrame
            ``Intercept``, then the slopes in the data's own units, so that they rebuild `predict`.
            Several responses, or the classes after the first, each have a column.
        """
        values, terms = self._models.coefficients(self._size(ncomp)), self._terms
        if flag("standardized", standardized):
            values, terms = values[1:] * self._models.deviations[:, None], self._design.columns
        if self._is_ratio(exponentiate):
            with np.errstate(over="ignore"):
                values = np.exp(values)
        if self._several:
            return pd.DataFrame(values, terms, self._models.equations)
        return pd.Series(values[:, 0], terms, name=self._response)

    def coef_table(
        self,
        ncomp: int | None = None,
        *,
        method: str | None = None,
        level: float = 0.95,
        exponentiate: bool = False,
        cov_type: str | None = None,
        groups: Any = None,
        cov_kwds: Mapping[str, Any] | None = None,
        nboot: int = 500,
        seed: Seed = 0,
    ) -> pd.DataFrame:
        """Test the coefficients of the original predictors.

        Parameters
        ----------
        ncomp : int, optional
            The size of the model.
        method : {"conditional", "jackknife", "bootstrap"}, optional
            ``"conditional"`` maps the covariance on the scores back through the loadings. It is
            exact, and the default, with every component kept. With fewer it finds noise
            significant, and the default is the jackknife over the fit's segments. That and the
            bootstrap find the components afresh each time. The bootstrap is the steadier on tall
            tables, and finds noise significant on those with more predictors than rows.
        level : float
            Of the confidence intervals.
        exponentiate : bool
            Give odds ratios or rate ratios, and their intervals. ``std_error`` stays on the scale
            of the link.
        cov_type, groups : optional
            Make the conditional covariance robust, as in `lm`'s ``coef_table``: ``"HC0"`` to
            ``"HC3"``, or to the clusters that `groups` gives.
        cov_kwds : dict, optional
            For a `cov_type` that passes through to statsmodels, such as ``"HAC"``.
        nboot, seed
            How many samples the bootstrap draws, and from what.

        Returns
        -------
        DataFrame
            With columns ``estimate``, ``std_error``, ``statistic``, ``p_value``, ``conf_low`` and
            ``conf_high``. With several responses or classes, the index has them as its first level.
        """
        models, size, ratios = self._models, self._size(ncomp), self._is_ratio(exponentiate)
        cov_type = inference.read_robust(cov_type, groups, cov_kwds)
        method = inference.choose_method(models, size, method, cov_type is not None)
        if method == "jackknife":
            errors, df = inference.jackknife(models, size)
        elif method == "bootstrap":
            errors, df = inference.bootstrap(
                models, size, whole("nboot", nboot, 2), generator(seed)
            )
        else:
            covariance, df = inference.score_covariance(models, size, cov_type, groups, cov_kwds)
            errors = inference.mapped_back(models, covariance)
        table = self._tests(models.coefficients(size), errors, self._terms, df, level)
        return as_ratios(table) if ratios else table

    def tidy(self, ncomp: int | None = None, **options: Any) -> pd.DataFrame:
        """Give `coef_table`, which takes the same arguments, with a ``term`` column."""
        table = self.coef_table(ncomp, **options)
        return (table if self._several else table.rename_axis("term")).reset_index()

    def coefplot(
        self,
        ncomp: int | None = None,
        *,
        paths: bool = False,
        standardized: bool = True,
        method: str | None = None,
        level: float = 0.95,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Plot the predictors' coefficients with their intervals, or against the model's size.

        Parameters
        ----------
        ncomp, method, level
            As in `coef_table`.
        paths : bool
            Draw each coefficient over the number of components.
        standardized : bool
            Draw slopes per standard deviation, which can be compared, and not per unit.
        ax : Axes, optional
            Where to draw.

        Returns
        -------
        Axes
        """
        from statdr.plots.curves import draw_paths
        from statdr.plots.intervals import draw_intervals

        models, width = self._models, len(self._models.equations)
        units = models.deviations if flag("standardized", standardized) else 1.0
        used = np.tile(np.append(False, models.path.used), width)
        units = np.tile(np.append(1, units * np.ones(len(self._design.columns))), width)[used]
        names = self._index(self._terms)[used]
        names = pd.Index([f"{a}: {b}" for a, b in names]) if self._several else names
        label = f"Coefficient per {'standard deviation' if standardized else 'unit'}"
        if flag("paths", paths):
            sizes = range(1 + (models.sizes if ncomp is None else self._size(ncomp)))
            slopes = [models.coefficients(size).ravel("F")[used] * units for size in sizes]
            table = pd.DataFrame(np.array(slopes), columns=names)
            return draw_paths(table.rename_axis("Number of components"), ylabel=label, ax=ax)
        table = self.coef_table(ncomp, method=method, level=level)[used].mul(units, axis=0)
        method = inference.choose_method(models, self.ncomp if ncomp is None else ncomp, method)
        label += f",\nwith {100 * level:g}% {method} interval"
        return draw_intervals(table.set_axis(names), xlabel=label, ax=ax)

    @cached_property
    def _results(self) -> list[Any]:
        return self._models.results(self.ncomp)

    @property
    def _several(self) -> bool:
        models = self._models
        return len(models.equations) > 1 or models.problem.family.name == "multinomial"

    @property
    def _terms(self) -> pd.Index:
        return pd.Index(["Intercept", *self._design.columns.tolist()], tupleize_cols=False)

    def _index(self, terms: pd.Index) -> pd.Index:
        """Label each equation's terms in turn."""
        if not self._several:
            return terms
        equations = self._models.equations
        codes = np.indices((len(equations), len(terms))).reshape(2, -1)
        names = ["class" if self._models.problem.family.classifies else "response", "term"]
        return pd.MultiIndex([equations, terms], list(codes), names=names)

    def _tests(
        self, values: Array, errors: Array, terms: pd.Index, df: float, level: float = 0.95
    ) -> pd.DataFrame:
        estimates = pd.Series(values.ravel("F"), self._index(terms))
        return inference_table(estimates, errors.ravel("F"), df, level)

    def _is_ratio(self, exponentiate: bool) -> bool:
        link = self._models.problem.family.link
        if flag("exponentiate", exponentiate) and link not in ("log", "logit", "cloglog"):
            raise ValueError(f"exponentiate needs a log or logit link, and this fit's is {link}.")
        return bool(exponentiate)
