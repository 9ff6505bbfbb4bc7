"""The result of ``pcr`` and ``plsr``."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statdr.base.caching import cached_property
from statdr.base.checks import counted, number, one_of, whole
from statdr.base.types import Array, Seed
from statdr.design import Design, apply_recipe
from statdr.design.frames import appended, as_frame
from statdr.design.response import describe_response
from statdr.linear.outcome import likeliest
from statdr.ordination import drawing
from statdr.regression import inference, report
from statdr.regression.coefficients import Coefficients
from statdr.regression.generalized import Generalized
from statdr.regression.least_squares import LeastSquares
from statdr.regression.selection import Selection
from statdr.tables import Summary
from statdr.tables.inference import margin_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class ComponentRegression(Coefficients, Selection):
    """A regression on components, with every smaller model too.

    Attributes
    ----------
    ncomp : int
        The number of components that members and methods use by default.
    """

    @property
    def family(self) -> str:
        """The name of the response's distribution."""
        return self._models.problem.family.name

    @property
    def classes(self) -> pd.Index | None:
        """The levels of a binomial or multinomial response, the baseline first; else None."""
        outcome = self._models.problem.outcome
        return None if outcome is None else outcome.classes

    @property
    def converged(self) -> bool:
        """Whether the likelihood reached a maximum. Least squares always does."""
        return self._models.complaint(self.ncomp) is None

    @property
    def iterations(self) -> int:
        """The steps of Fisher scoring; 0 for least squares."""
        models = self._models
        return models.solution(self.ncomp).iterations if isinstance(models, Generalized) else 0

    @cached_property
    def fitted(self) -> Any:
        """The predictions for the training rows, on the scale of the response."""
        return self.predict()

    @cached_property
    def residuals(self) -> Any:
        """The response less the fitted values. A GLM of one equation has deviance residuals."""
        return self._design.labelled(self._portable._residuals)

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
            Add an interval for the mean, or (least squares only) for a new response of weight 1.
            It is conditional on the components, unless the response chose them: it then comes
            from refits without each of the fit's segments.
        type : {"response", "link", "class", "scores"}
            The mean, which for two classes is the second one's probability; the linear predictor;
            the likeliest class; or the scores on the components.
        level : float
            Of the interval.

        Returns
        -------
        Series or DataFrame
            One row for each row given, NaN where that is incomplete. Several responses, or a
            multinomial's classes, each have a column. With `interval`, the columns are ``fit``,
            ``lwr`` and ``upr``.
        """
        type = one_of("type", type, ("response", "link", "class", "scores"))
        interval = one_of("interval", interval, (None, "confidence", "prediction"))
        design = self._design if newdata is None else apply_recipe(self._design.recipe, newdata)
        options: Any = {
            "size": self._size(ncomp),
            "interval": interval,
            "type": type,
            "level": level,
        }
        if interval is not None and not design.in_memory:  # Refit now whatever the interval needs.
            self._predictions(design.portable, **options)
        return design.labelled(partial(self._portable._predictions, **options))

    def _predictions(
        self, design: Design, size: int, interval: str | None, type: str, level: float
    ) -> Any:
        models, family = self._models, self._models.problem.family
        if interval is not None:
            return self._interval(design, size, interval, type, level)
        if type == "scores":
            scores = models.path.scores(design.matrix, slice(size))
            return design.rows.label(scores, models.names(size))
        values = models.predictor(design, size)
        if type != "link" and not family.is_least_squares:
            values = family.mean(values)
        if type != "class":
            return self._label(design, values)
        if self.classes is None:
            raise ValueError('type="class" needs family="binomial" or "multinomial".')
        classes = likeliest(values if self._several else values[:, 0], self.classes)
        return design.rows.label(classes, name=self._response)

    def predplot(
        self,
        newdata: Any = None,
        *,
        ncomp: int | None = None,
        color: Any = None,
        labels: int = 3,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Plot the predictions of one numeric response against its observed values.

        Parameters
        ----------
        newdata : table, optional
            With the response. By default, the training rows, which flatter the model.
        ncomp : int, optional
            The size of the model.
        color : array or column name, optional
            Groups, which get a legend, or numbers, which get a colour bar.
        labels : int
            How many of the worst predictions to name.
        ax : Axes, optional
            Where to draw.

        Returns
        -------
        Axes
        """
        from statdr.plots.scatter import draw_agreement

        design, models, size = self._design, self._models, self._size(ncomp)
        if self.classes is not None or self._several:
            raise ValueError("predplot needs one numeric response. For classes, see roc.")
        if newdata is not None:
            design = apply_recipe(design.recipe, newdata, response=True)
        if (observed := design.response) is None or not len(observed):
            raise ValueError("newdata has no complete row.")
        means = models.problem.family.mean(models.predictor(design, size))
        kind = "Fitted" if newdata is None else "Predicted"
        names = [f"Observed {self._response}", f"{kind}, with {counted(size, 'component')}"]
        points = pd.DataFrame(np.column_stack([observed, means]), design.rows.index, names)
        groups = drawing.colouring(color, design.rows, design if newdata is None else newdata)
        return draw_agreement(points, color=groups, labels=whole("labels", labels, 0), ax=ax)

    def summary(
        self,
        ncomp: int | None = None,
        *,
        method: str | None = None,
        exponentiate: bool = False,
        cov_type: str | None = None,
        groups: Any = None,
        cov_kwds: Mapping[str, Any] | None = None,
        nboot: int = 500,
        seed: Seed = 0,
    ) -> Summary:
        """Report the validation, the variance explained, and tests of components and predictors.

        Parameters
        ----------
        ncomp, method, exponentiate, cov_type, groups, cov_kwds, nboot, seed
            As in `coef_table`.

        Returns
        -------
        Summary
            With the tables ``validation`` (if validated), ``variance``, ``association``,
            ``components`` (unless the response chose them) and ``coefficients``.
        """
        models, size = self._models, self._size(ncomp)
        cov_type = inference.read_robust(cov_type, groups, cov_kwds)
        method = inference.choose_method(models, size, method, cov_type is not None)
        robust: Any = {"cov_type": cov_type, "groups": groups, "cov_kwds": cov_kwds}
        table = self.coef_table(
            size, method=method, exponentiate=exponentiate, nboot=nboot, seed=seed, **robust
        )
        blocks: list[Any] = [repr(self), *report.validation(models, self._validation)]
        blocks += report.variance(models, size)
        if not models.problem.supervised and models.total.count > size + 1:
            covariance, df = inference.score_covariance(models, size, **robust)
            errors = np.sqrt(np.diagonal(covariance, axis1=1, axis2=2)).T
            terms = pd.Index(["Intercept", *models.names(size)])
            tests = self._tests(models.on_scores(size), errors, terms, df)
            blocks.append(report.components(tests, df))
        blocks.append(report.statistics(models, size, test=cov_type is None))
        known = groups is None and not models.problem.family.has_dispersion
        test = "z" if method == "conditional" and known else "t"
        blocks.append(report.coefficients(models, size, table, test, exponentiate))
        note = report.note(models, size, method, cov_type, nboot)
        return Summary(*blocks, note, models.complaint(size))

    def glance(self) -> pd.DataFrame:
        """Describe the model in one row, with its cross-validated measures (``cv_``) if any."""
        row = {"ncomp": self.ncomp, "pve": self.pve.iloc[: self.ncomp].sum()}
        row |= self._models.statistics(self.ncomp)
        if self._validation is not None:
            row |= {f"cv_{k}": curve[0][self.ncomp] for k, curve in self._validation.curves.items()}
        return pd.DataFrame([row | {"nobs": self._models.total.count}])

    def augment(self, data: Any) -> pd.DataFrame:
        """Add predictions, residuals and scores to a table.

        Parameters
        ----------
        data : table
            The training rows or new ones.

        Returns
        -------
        DataFrame
            With ``.fitted`` on the response's scale, ``.class`` for a classifier, ``.resid`` if
            the response is there, and ``.fittedPC1`` and so on. Several responses or classes have
            columns such as ``.fitted_name``.
        """
        data, recipe = as_frame(data), self._design.recipe
        parts = {".fitted": self.predict(data)}
        if self.classes is not None:
            parts[".class"] = self.predict(data, type="class")
        if recipe.required_response.is_in(data):
            parts[".resid"] = self._residuals(apply_recipe(recipe, data, response=True))
        added = [
            part.to_frame(name) if part.ndim == 1 else part.add_prefix(f"{name}_")
            for name, part in parts.items()
        ]
        added.append(self.predict(data, type="scores").add_prefix(".fitted"))
        return appended(data, pd.concat([part.reset_index(drop=True) for part in added], axis=1))

    def __repr__(self) -> str:
        design, problem = self._design, self._models.problem
        kind = "Partial least squares" if problem.partial else "Principal component"
        predictors = counted(len(design.columns), "predictor")
        if problem.keep is not None:
            predictors = f"the {problem.keep:,} most related of {predictors}"
        family = f"Family {self.family}, link {problem.family.link}"
        if self.family == "multinomial" and self.classes is not None:
            family += f" against class {self.classes[0]}"
        return (
            f"{kind} regression of {describe_response(design)} on {predictors}, with "
            f"{counted(self.ncomp, 'component')}\n"
            + ("" if problem.family.is_least_squares else f"{family}.\n")
            + f"Centred, {'' if problem.scale else 'not '}scaled; divisor n - 1"
            f"{'' if design.weights is None else '; weighted'}. {design.rows.describe()}."
        )

    @property
    def _portable(self) -> "ComponentRegression":
        return replace(self, _models=self._models.portable())

    def _residuals(self, design: Design) -> Any:
        return self._label(design, self._models.residuals(design, self.ncomp))

    def _label(self, design: Design, values: Array) -> Any:
        if not self._several:
            return design.rows.label(values[:, 0], name=self._response)
        equations = self._models.equations
        return design.rows.label(
            values, equations if len(equations) == values.shape[1] else self.classes
        )

    def _interval(self, design: Design, size: int, kind: str, type: str, level: float) -> Any:

        models, family = self._models, self._models.problem.family
        if type in ("class", "scores") or (self.family, type) == ("multinomial", "response"):
            raise ValueError(f'This fit has no interval for type="{type}". Use type="link".')
        level = number("level", level, 0, 1, strict=True)
        variance, df = inference.predictor_variance(models, design, size)
        if kind == "prediction":
            if not isinstance(models, LeastSquares):
                raise ValueError('Only least squares has prediction intervals. Use "confidence".')
            if inference.is_conditional(models, size):
                variance += models.variances(size)[0]
            else:  # The residuals of the rows that chose the components are too small.
                held = self._validation or models.remembered("validation", models.validate)
                variance += held.cv[:, size] * models.total.weight / models.total.count
                df = models.total.count - 1
        eta, margin = models.predictor(design, size), margin_of(np.sqrt(variance), df, level)
        if type == "link" or family.is_least_squares:
            bounds = np.stack([eta, eta - margin, eta + margin], axis=-1)
        else:
            bounds = np.stack([family.mean(eta), *family.bounds(eta, margin)], axis=-1)
        columns = self._index(pd.Index(["fit", "lwr", "upr"]))
        columns = columns.set_names([None] * columns.nlevels)
        return design.rows.label(bounds.reshape(-1, len(columns)), columns)
