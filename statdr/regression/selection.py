"""The part of a result that compares its sizes."""

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statdr.base.checks import one_of
from statdr.base.types import Positions
from statdr.design import apply_recipe
from statdr.regression.components import RegressionComponents
from statdr.regression.held_out import Validation, pooled
from statdr.regression.measures import TITLES, measures_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


class Selection(RegressionComponents):
    """The errors of a regression on components, for every size."""

    @property
    def validation(self) -> pd.DataFrame:
        """Each cross-validated measure and its standard error (``_se``), from 0 components."""
        columns = {
            name + suffix: values
            for name, curve in self._validated.curves.items()
            for suffix, values in zip(("", "_se"), curve, strict=True)
        }
        return pd.DataFrame(columns).rename_axis("ncomp")

    @property
    def segments(self) -> list[Positions]:
        """The positions, among the rows fitted, that each fold of the validation holds out."""
        found = self._validation
        segments = self._models.segments if found is None else found.segments
        rows = np.arange(segments.n) if found is None or found.rows is None else found.rows
        return [rows[part[:] == k] for part in segments.partitions for k in range(part.max() + 1)]

    def msep(self, estimate: str = "CV", *, newdata: Any = None) -> Any:
        """Give the mean squared error of prediction for each size, from 0 components.

        Parameters
        ----------
        estimate : {"CV", "adjCV", "train"}
            Cross-validated; that, corrected for the smaller training sets; or on the rows fitted.
        newdata : table, optional
            Measure it on these rows instead.

        Returns
        -------
        Series or DataFrame
            With a column for each response if there are several. For classes it is the Brier score.
        """
        estimate = one_of("estimate", estimate, ("CV", "adjCV", "train", "test"))
        if newdata is not None:
            design = apply_recipe(self._design.recipe, newdata, response=True)
            if not len(design.rows):
                raise ValueError("newdata has no complete row.")
            values, estimate = self._models.errors(design)["msep"], "test"
        elif estimate == "test":
            raise ValueError('The "test" estimate needs newdata.')
        elif estimate == "train":
            values = self._models.errors()["msep"]
        elif estimate == "CV":
            values = self._validated.cv
        elif (adjusted := self._validated.adjusted) is not None:
            values = adjusted
        else:
            raise ValueError('"adjCV" is defined for least squares only. Use "CV".')
        sizes = pd.RangeIndex(values.shape[1], name="ncomp")
        if len(values) > 1:
            return pd.DataFrame(values.T, sizes, self._models.equations)
        return pd.Series(values[0], sizes, name=estimate)

    def rmsep(self, estimate: str = "CV", *, newdata: Any = None) -> Any:
        """Give the square root of `msep`, which has the response's units."""
        return self.msep(estimate, newdata=newdata).clip(lower=0) ** 0.5

    def select_ncomp(self, method: str = "onesigma", *, measure: str | None = None) -> int:
        """Choose the number of components by cross-validation.

        Parameters
        ----------
        method : {"onesigma", "min"}
            The fewest whose error is within one standard error of the least, or the least.
        measure : str, optional
            A column of `validation`. By default, the fit's.

        Returns
        -------
        int
        """
        found = self._validated
        measure = one_of("measure", measure or found.measure, found.curves)
        return found.choose(one_of("method", method, ("onesigma", "min")), measure)

    def validationplot(self, val_type: str | None = None, *, ax: "Axes | None" = None) -> "Axes":
        """Plot the error against the number of components, and mark the one-sigma choice.

        Parameters
        ----------
        val_type : str, optional
            For least squares ``"RMSEP"``, ``"MSEP"`` or ``"R2"``; otherwise ``"deviance"``,
            ``"error"``, ``"AUC"`` or ``"MSEP"``. By default, the fit's measure.
        ax : Axes, optional
            Where to draw.

        Returns
        -------
        Axes
        """
        from statdr.plots.curves import draw_curves

        models, found = self._models, self._validation
        family = models.problem.family
        options = ("rmsep", "msep", "r2") if family.is_least_squares else measures_of(family)
        name = one_of("val_type", val_type or (found.measure if found else options[0]), options)
        training, errors, chosen = models.errors(), None, None
        if found is not None:
            chosen = self.select_ncomp(measure=name if name in found.curves else None)
            errors = pd.Series(found.curves[name][1]) if name in found.curves else None
        if family.is_least_squares:
            null = training["msep"][:, 0]
            held = {} if found is None else {"cross-validation": pooled(found.cv, null)}
            curves = pd.DataFrame(held | {"training": pooled(training["msep"], null)})
            forms = {"rmsep": curves**0.5, "msep": curves, "r2": 1 - curves / curves.iloc[0, -1]}
            curves, label = forms[name], f"{name.upper().replace('2', '²')} of {self._response}"
            label = label if len(null) == 1 else f"{label.split()[0]}, standardised and pooled"
        else:
            held = {} if found is None else {"cross-validation": found.curves[name][0]}
            curves = pd.DataFrame(held | {"training": training[name][0]}).replace(np.inf, np.nan)
            label = f"{TITLES[name]} of {self._response}"
        curves = curves.rename_axis("Number of components")
        ax = draw_curves(curves, ylabel=label, errors=errors, chosen=chosen, ax=ax)
        if name == "deviance" and curves.max(axis=None) > (top := 2 * curves.iloc[0, 0]):
            ax.set_ylim(-0.02 * top, top)  # Fits near separation would flatten all the others.
        return ax

    @property
    def _validated(self) -> Validation:
        if self._validation is None:
            raise ValueError('This needs cross-validation. Fit with validation="CV" or "LOO".')
        return self._validation
