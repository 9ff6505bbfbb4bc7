"""The result of ``pcr``."""

from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statdr.base.checks import counted, flag, number, one_of, whole
from statdr.base.result import Result
from statdr.base.types import Array
from statdr.design import Design, apply_recipe
from statdr.design.response import describe_response, numeric_response
from statdr.numerics.crossval import Tally
from statdr.numerics.moments import Moments, sample_size
from statdr.numerics.paths import Path
from statdr.ordination import drawing
from statdr.regression.problem import Problem
from statdr.regression.scores_model import orthogonal_least_squares
from statdr.regression.segments import Segments
from statdr.regression.validation import Validation
from statdr.tables import Summary, Table, coefficient_table, fixed
from statdr.tables.inference import inference_table

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class ComponentRegression(Result):
    """A regression on components, with every smaller model too.

    Attributes
    ----------
    ncomp : int
        The number of components that members and methods use by default.
    """

    ncomp: int
    _problem: Problem
    _segments: Segments
    _total: Moments
    _path: Path
    _training: Array
    _validation: Validation | None
    _known_refits: list[Tally] | None

    @cached_property
    def loadings(self) -> pd.DataFrame:
        """Predictors by components."""
        vectors = self._path.projection[:, : self.ncomp]
        return pd.DataFrame(vectors, self._design.columns, _names(self.ncomp))

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Rows by components."""
        return self._design.rows.label(self._scores(self._design, self.ncomp), _names(self.ncomp))

    @property
    def pve(self) -> pd.Series:
        """Each component's share of the predictors' variance."""
        shares = self._path.squares[: self._sizes] / self._path.total
        return pd.Series(shares, _names(self._sizes), name="pve")

    @cached_property
    def fitted(self) -> pd.Series:
        """The predictions for the training rows."""
        return self.predict()

    @cached_property
    def residuals(self) -> pd.Series:
        """The response less the fitted values."""
        design = self._design
        errors = numeric_response(design)[:, 0] - self._predict(design, self.ncomp)
        return design.rows.label(errors, name=self._response)

    @cached_property
    def model(self) -> Any:
        """Statsmodels' least-squares results for the response on the scores."""
        return self._fit_model(self.ncomp)

    def coef(self, ncomp: int | None = None, *, standardized: bool = False) -> pd.Series:
        """Give the coefficients of the original predictors.

        Parameters
        ----------
        ncomp : int, optional
            The size of the model.
        standardized : bool
            Give the slopes per standard deviation of each predictor, with no intercept.

        Returns
        -------
        Series
            ``Intercept``, then the slopes in the data's own units, so that they rebuild `predict`.
        """
        slopes = self._slopes(self._size(ncomp))
        if flag("standardized", standardized):
            return pd.Series(slopes * self._deviations, self._design.columns, name=self._response)
        intercept = self._path.level[0] - self._path.center @ slopes
        names = pd.Index(["Intercept", *self._design.columns], tupleize_cols=False)
        return pd.Series(np.append(intercept, slopes), names, name=self._response)

    def coef_table(
        self, ncomp: int | None = None, *, method: str | None = None, level: float = 0.95
    ) -> pd.DataFrame:
        """Test the coefficients of the original predictors.

        Parameters
        ----------
        ncomp : int, optional
            The size of the model.
        method : {"conditional", "jackknife"}, optional
            ``"conditional"`` maps statsmodels' covariance back through the loadings. It is exact,
            and the default, with every component kept. With fewer it finds noise significant, and
            the default is the jackknife over the fit's segments.
        level : float
            Of the confidence intervals.

        Returns
        -------
        DataFrame
            With columns ``estimate``, ``std_error``, ``statistic``, ``p_value``, ``conf_low`` and
            ``conf_high``.
        """
        size, path = self._size(ncomp), self._path
        if self._method(size, method) == "jackknife":
            variance = np.mean([t.jackknife_variance[:, 0, size] for t in self._refits], axis=0)
            errors, df = np.sqrt(variance) / np.append(1, path.scale), self._segments.count - 1
        else:
            model, slopes = self._model(size), path.projection[:, :size] / path.scale[:, None]
            back = np.block([[1, -path.center @ slopes], [np.zeros((len(slopes), 1)), slopes]])
            errors, df = np.sqrt(back**2 @ np.asarray(model.bse) ** 2), model.df_resid
        return inference_table(self.coef(size), errors, df, level)

    def predict(
        self,
        newdata: Any = None,
        *,
        ncomp: int | None = None,
        interval: str | None = None,
        type: str = "response",
        level: float = 0.95,
    ) -> Any:
        """Predict the response.

        Parameters
        ----------
        newdata : table, optional
            Its columns are matched by name. By default, the training rows.
        ncomp : int, optional
            The size of the model.
        interval : {"confidence", "prediction"}, optional
            Add an interval for the mean, or for a new response of weight 1, given the components.
        type : {"response", "link"}
            The scale of the predictions.
        level : float
            Of the interval.

        Returns
        -------
        Series or DataFrame
            One row for each row given, NaN where that is incomplete. With `interval`, the columns
            ``fit``, ``lwr`` and ``upr``.
        """
        one_of("type", type, ("response", "link"))
        interval = one_of("interval", interval, (None, "confidence", "prediction"))
        design = self._design if newdata is None else apply_recipe(self._design.recipe, newdata)
        size = self._size(ncomp)
        values = self._predict(design, size)
        if interval is None:
            return design.rows.label(values, name=self._response)
        from scipy.special import stdtrit

        model = self._model(size)
        variances = np.asarray(model.bse) ** 2
        variance = variances[0] + self._scores(design, size) ** 2 @ variances[1:]
        variance += model.scale if interval == "prediction" else 0
        quantile = stdtrit(model.df_resid, 0.5 + number("level", level, 0, 1, strict=True) / 2)
        bounds = values[:, None] + np.outer(quantile * np.sqrt(variance), [0, -1, 1])
        return design.rows.label(bounds, ["fit", "lwr", "upr"])

    def msep(self, estimate: str = "CV", *, newdata: Any = None) -> pd.Series:
        """Give the mean squared error of prediction for each size, from 0 components.

        Parameters
        ----------
        estimate : {"CV", "adjCV", "train"}
            Cross-validated; that, corrected for the smaller training sets; or on the rows fitted.
        newdata : table, optional
            Measure it on these rows instead.

        Returns
        -------
        Series
        """
        estimate = one_of("estimate", estimate, ("CV", "adjCV", "train", "test"))
        if newdata is not None:
            design = apply_recipe(self._design.recipe, newdata, response=True)
            if not len(design.rows):
                raise ValueError("newdata has no complete row.")
            errors = Problem(design, False, self._problem.directions, False).y - self._path.level
            steps = self._scores(design, self._sizes) * self._path.slopes[: self._sizes, 0]
            errors = np.column_stack([errors, errors - steps.cumsum(axis=1)])
            values, estimate = np.mean(errors**2, axis=0), "test"
        elif estimate == "test":
            raise ValueError('The "test" estimate needs newdata.')
        elif estimate == "train":
            values = self._training[0]
        else:
            values = (self._validated.cv if estimate == "CV" else self._validated.adjusted)[0]
        return pd.Series(values, pd.RangeIndex(len(values), name="ncomp"), name=estimate)

    def rmsep(self, estimate: str = "CV", *, newdata: Any = None) -> pd.Series:
        """Give the square root of `msep`, which has the response's units."""
        return self.msep(estimate, newdata=newdata).clip(lower=0) ** 0.5

    def select_ncomp(self, method: str = "onesigma") -> int:
        """Choose the number of components by cross-validation.

        Parameters
        ----------
        method : {"onesigma", "min"}
            The fewest whose error is within one standard error of the least, or the least.

        Returns
        -------
        int
        """
        return self._validated.choose(one_of("method", method, ("onesigma", "min")))

    def summary(self, ncomp: int | None = None, *, method: str | None = None) -> Summary:
        """Report the validation, the variance explained, and tests of components and predictors.

        Parameters
        ----------
        ncomp, method
            As in `coef_table`.

        Returns
        -------
        Summary
            With the tables ``validation`` (if validated), ``variance``, ``components`` and
            ``coefficients``.
        """
        size = self._size(ncomp)
        method = self._method(size, method)
        heads = ["(Intercept)", *(f"{k} comps" for k in range(1, self._sizes + 1))]
        blocks: list[Any] = [repr(self)]
        if self._validation is not None:
            errors = pd.DataFrame([self.rmsep("CV"), self.rmsep("adjCV")])
            caption = f"VALIDATION: RMSEP\nCross-validated using {self._validation.method}."
            blocks.append(
                Table("validation", errors, caption, headers=dict(enumerate(heads)), most=31)
            )
        spread = self._training[0, 0]
        explained = [self.pve.cumsum().to_numpy(), 1 - self._training[0, 1:] / (spread or np.nan)]
        variance = pd.DataFrame(explained, ["X", self._response], range(1, self._sizes + 1)) * 100
        caption = "TRAINING: % variance explained"
        blocks.append(
            Table("variance", variance, caption, fixed(2), headers=dict(enumerate(heads)), most=30)
        )
        if len(self._design.rows) > size + 1 and spread > 0:
            model = self._model(size)
            table = inference_table(model.params, np.asarray(model.bse), model.df_resid)
            blocks.append(coefficient_table("components", table, "Regression on the components:"))
            blocks.append(_fit_statistics(model))
        caption = f"Coefficients of the predictors, per unit ({counted(size, 'component')}):"
        blocks.append(
            coefficient_table("coefficients", self.coef_table(size, method=method), caption)
        )
        source = "conditional on the components"
        if method == "jackknife":
            source = f"jackknife over {self._segments.describe()}"
        note = f"Standard errors: {source}."
        if size < len(self._path.squares):
            note += " The tests are of the shrunken coefficients, not of those of the full model."
        return Summary(*blocks, note)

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
        """Plot the rows and the predictors on two components, as `PCA.biplot` does."""
        path, design = self._path, self._design
        pair = drawing.plane(choices, len(path.squares))
        scores = design.matrix.product(path.projection[:, pair] / path.scale[:, None], path.center)
        titles = drawing.axis_titles(_names(max(pair) + 1)[pair], path.squares[pair] / path.total)
        return drawing.biplot(
            pd.DataFrame(scores, design.rows.index, titles),
            pd.DataFrame(path.projection[:, pair], design.columns),
            np.sqrt(path.squares[pair] / self._divisor),
            n=sample_size(self._total.weight, self._total.count),
            scale=scale,
            pc_biplot=pc_biplot,
            color=drawing.colouring(color, design.rows, design),
            labels=labels,
            arrows=arrows,
            ax=ax,
        )

    def screeplot(
        self,
        kind: str = "variance",
        *,
        type: str | None = None,
        npcs: int | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Plot how much of the predictors each component explains, as `PCA.screeplot` does."""
        variances, total = (
            self._path.squares / self._divisor,
            float(self._path.total / self._divisor),
        )
        return drawing.screeplot(variances, total, kind=kind, type=type, npcs=npcs, ax=ax)

    def validationplot(self, val_type: str = "RMSEP", *, ax: "Axes | None" = None) -> "Axes":
        """Plot the error against the number of components, and mark the one-sigma choice.

        Parameters
        ----------
        val_type : {"RMSEP", "MSEP", "R2"}
            What to draw.
        ax : Axes, optional
            Where to draw.

        Returns
        -------
        Axes
        """
        from statdr.plots.curves import draw_curves

        val_type = one_of("val_type", val_type, ("RMSEP", "MSEP", "R2"))
        names = ["train"] if self._validation is None else ["CV", "train"]
        curves = pd.DataFrame({name: self.msep(name) for name in names})
        errors = chosen = None
        if self._validation is not None:
            chosen = self.select_ncomp()
            errors = pd.Series(self._validation.standard_error[0]) if val_type == "RMSEP" else None
        if val_type != "MSEP":
            curves = curves**0.5 if val_type == "RMSEP" else 1 - curves / self._training[0, 0]
        curves = curves.rename(columns={"CV": "cross-validation", "train": "training"})
        label = f"{val_type.replace('R2', 'R²')} of {self._response}"
        curves = curves.rename_axis("Number of components")
        return draw_curves(curves, ylabel=label, errors=errors, chosen=chosen, ax=ax)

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

        units = self._deviations if flag("standardized", standardized) else 1.0
        label = f"Coefficient per {'standard deviation' if standardized else 'unit'}"
        if flag("paths", paths):
            sizes = self._sizes if ncomp is None else self._size(ncomp)
            slopes = self._path.coefficients(sizes)[:, 0].T / self._path.scale * units
            table = pd.DataFrame(slopes, columns=self._design.columns).rename_axis(
                "Number of components"
            )
            return draw_paths(table, ylabel=label, ax=ax)
        table = self.coef_table(ncomp, method=method, level=level).iloc[1:].mul(units, axis=0)
        label += f", with {100 * level:g}% {self._method(self._size(ncomp), method)} interval"
        return draw_intervals(table, xlabel=label, ax=ax)

    def __repr__(self) -> str:
        design = self._design
        weighted = "" if design.weights is None else "; weighted"
        return (
            f"Principal component regression of {describe_response(design)} on "
            f"{counted(len(design.columns), 'predictor')}, with {counted(self.ncomp, 'component')}\n"
            f"Centred, {'' if self._problem.scale else 'not '}scaled; divisor n - 1{weighted}. "
            f"{design.rows.describe()}."
        )

    @property
    def _design(self) -> Design:
        return self._problem.design

    @property
    def _response(self) -> Any:
        assert self._design.recipe.response is not None
        return self._design.recipe.response.label

    @property
    def _sizes(self) -> int:
        return self._training.shape[1] - 1

    @property
    def _divisor(self) -> float:
        return self._total.weight * (1 - 1 / sample_size(self._total.weight, self._total.count))

    @property
    def _deviations(self) -> Array:
        return np.sqrt(self._total.squares[: len(self._path.center)] / self._divisor)

    @property
    def _validated(self) -> Validation:
        if self._validation is None:
            raise ValueError('This needs cross-validation. Fit with validation="CV" or "LOO".')
        return self._validation

    @cached_property
    def _refits(self) -> list[Tally]:
        problem = self._problem
        folds = map(problem.folds, self._segments.partitions)
        return self._known_refits or [problem.resample(f, self._path, self._sizes) for f in folds]

    def _size(self, ncomp: int | None) -> int:
        return self.ncomp if ncomp is None else whole("ncomp", ncomp, 0, self._sizes)

    def _method(self, size: int, method: str | None) -> str:
        if method is not None:
            return one_of("method", method, ("conditional", "jackknife"))
        exact = size == len(self._path.squares) < len(self._design.rows) - 1
        return "conditional" if exact else "jackknife"

    def _slopes(self, size: int) -> Array:
        return self._path.projection[:, :size] @ self._path.slopes[:size, 0] / self._path.scale

    def _scores(self, design: Design, size: int) -> Array:
        path = self._path
        return design.matrix.product(path.projection[:, :size] / path.scale[:, None], path.center)

    def _predict(self, design: Design, size: int) -> Array:
        values = design.matrix.product(self._slopes(size)[:, None], self._path.center)[:, 0]
        return values + self._path.level[0] + (0 if design.offset is None else design.offset)

    def _model(self, size: int) -> Any:
        if size + 1 >= len(self._design.rows):
            raise ValueError(
                f"With {counted(size, 'component')} the fit is exact and leaves no residual "
                'variance. Use fewer components, or method="jackknife".'
            )
        return self.model if size == self.ncomp else self._fit_model(size)

    def _fit_model(self, size: int) -> Any:
        design, path = self._design, self._path
        exog = np.column_stack([np.ones(len(design.rows)), self._scores(design, size)])
        return orthogonal_least_squares(
            pd.Series(self._problem.y[:, 0], design.rows.index, name=self._response),
            pd.DataFrame(exog, design.rows.index, ["Intercept", *_names(size)], copy=False),
            design.weights,
            np.append(path.level[0], path.slopes[:size, 0]),
            np.append(self._total.weight, path.squares[:size]),
        )


def _names(count: int) -> pd.Index:
    return pd.Index([f"PC{k + 1}" for k in range(count)])


def _fit_statistics(model: Any) -> str:
    text = f"Residual standard error: {model.scale**0.5:.4g} on {model.df_resid:.0f} DF"
    if not model.df_model or not model.scale:
        return text
    return (
        f"{text}\nMultiple R-squared: {model.rsquared:.4g}, Adjusted R-squared: "
        f"{model.rsquared_adj:.4g}\nF-statistic: {model.fvalue:.4g} on {model.df_model:.0f} and "
        f"{model.df_resid:.0f} DF, p-value: {model.f_pvalue:.4g}"
    )
