"""A fitted model's values for each row: predictions, residuals and influence."""

from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from statdr.base.caching import cached_property
from statdr.base.checks import counted, flag, listing, number, one_of, warn
from statdr.base.result import Result
from statdr.base.types import Array
from statdr.design import Design, apply_recipe
from statdr.design.frames import appended, as_frame
from statdr.linear.basis import Basis
from statdr.linear.families import Family
from statdr.linear.outcome import Outcome, likeliest, read_outcome
from statdr.tables.inference import margin_of

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class Fitted(Result):
    """The members of ``lm``'s and ``glm``'s results that read rows.

    Attributes
    ----------
    nobs : int
        The number of rows fitted.
    deviance : float
        For least squares, the residual sum of squares.
    """

    _design: Design
    _family: Family
    _basis: Basis
    nobs: int
    """The number of rows used."""
    _effects: Array
    deviance: float
    """For least squares, the residual sum of squares."""

    @property
    def family(self) -> str:
        """The name of the response's distribution."""
        return self._family.label

    @property
    def classes(self) -> pd.Index | None:
        """The response's classes, the baseline first; None if the model does not classify."""
        return self._outcome.classes if self._family.classifies else None

    @property
    def df_residual(self) -> int:
        """The rows less the coefficients estimated."""
        return self.nobs - self._effects.size

    @property
    def dispersion(self) -> float:
        """The factor on the family's variance: for least squares, the residual variance."""
        return self.deviance / self.df_residual if self.df_residual else np.nan

    @cached_property
    def fitted(self) -> Any:
        """The training rows' means: for the multinomial, a column for each class."""
        return self.predict()

    @cached_property
    def residuals(self) -> Any:
        """The response less the fitted values."""
        return self.resid("response")

    def resid(self, type: str = "deviance") -> Any:
        """Give the residuals of one kind.

        Parameters
        ----------
        type : {"deviance", "pearson", "working", "response"}
            As in R. The multinomial has only the last, with a column for each class.

        Returns
        -------
        Series or DataFrame
        """
        type = one_of("type", type, ("deviance", "pearson", "working", "response"))
        return self._design.labelled(partial(self._portable._residuals_of, type=type))

    def predict(
        self,
        newdata: Any = None,
        *,
        interval: str | None = None,
        type: str = "response",
        level: float = 0.95,
        se_fit: bool = False,
    ) -> Any:
        """Predict the response.

        Parameters
        ----------
        newdata : table, optional
            Its columns are matched by name. By default, the training rows.
        interval : {"confidence", "prediction"}, optional
            Add an interval for the mean or, in least squares, for a new response of weight 1.
        type : {"response", "link", "class"}
            The mean or probability, the linear predictor, or the most probable class.
        level : float
            Of the interval.
        se_fit : bool
            Add the standard errors.

        Returns
        -------
        Series or DataFrame
            One row for each row given, NaN where that is incomplete. With `interval` or `se_fit`,
            the columns ``fit``, ``lwr``, ``upr`` and ``se_fit``. The multinomial gives a column
            for each class.
        """
        family, classes = self._family, self.classes
        type = one_of("type", type, ("response", "link", "class"))
        interval = one_of("interval", interval, (None, "confidence", "prediction"))
        level = number("level", level, 0, 1, strict=True)
        if type == "class" and classes is None:
            raise ValueError('type="class" needs the family "binomial" or "multinomial".')
        if interval == "prediction" and not family.is_least_squares:
            raise ValueError('Prediction intervals need least squares. Use interval="confidence".')
        uncertain = flag("se_fit", se_fit) or interval
        if uncertain and (type == "class" or self._effects.ndim == 2):
            raise ValueError("Classes and multinomial predictions have no interval or se_fit.")
        design = self._design if newdata is None else apply_recipe(self._design.recipe, newdata)
        options: Any = {"type": type, "interval": interval, "level": level, "se_fit": se_fit}
        return design.labelled(
            partial(self._portable._predictions, new=newdata is not None, **options)
        )

    def _predictions(
        self,
        design: Design,
        *,
        new: bool,
        type: str,
        interval: str | None,
        level: float,
        se_fit: bool,
    ) -> Any:
        family, classes, uncertain = self._family, self.classes, se_fit or interval
        if new:
            self._check_estimable(design)
        eta = self._eta if design is self._design else self._link(design)
        values = eta.copy() if type == "link" else family.mean(eta)
        if classes is not None and type == "class":
            return design.rows.label(likeliest(values, classes), name=self._response)
        if not uncertain:
            names = classes[1:] if classes is not None and type == "link" else classes
            return design.rows.label(values, names, name=self._response)

        variance = self.dispersion * self._squares(design)
        columns = {"fit": values}
        if interval:
            spread = np.sqrt(variance + (self.dispersion if interval == "prediction" else 0))
            margin = margin_of(spread, self._df, level)
            ends = (eta - margin, eta + margin) if type == "link" else family.bounds(eta, margin)
            columns |= {"lwr": ends[0], "upr": ends[1]}
        if se_fit:
            slope = 1 if type == "link" else np.abs(family.slope(eta))
            columns["se_fit"] = np.sqrt(variance) * slope
        return design.rows.label(np.column_stack(list(columns.values())), list(columns))

    def influence(self) -> pd.DataFrame:
        """Give each row's leverage, standardised residual and Cook's distance.

        Returns
        -------
        DataFrame
            With columns ``hat``, ``std_resid`` and ``cooksd``: R's ``hatvalues``, ``rstandard``
            and ``cooks.distance``.
        """
        table = self._influence[["hat", "std_resid", "cooksd"]]
        return self._design.rows.label(table.to_numpy(copy=True), table.columns)

    def augment(self, data: Any = None) -> pd.DataFrame:
        """Return a table with ``.fitted`` added, and ``.resid`` if it holds the response.

        Parameters
        ----------
        data : table, optional
            By default the rows and columns fitted, which also get `influence`'s columns.

        Returns
        -------
        DataFrame
            ``.resid`` is the response less ``.fitted``. For the multinomial, ``.fitted`` is the
            class, and each class's probability follows.
        """
        design, own = self._design, data is None
        if own:
            data = design.frame if design.rows.kept is None else design.frame.take(design.rows.kept)
        data, response = as_frame(data), design.recipe.required_response
        new = design if own else self._check_estimable(apply_recipe(design.recipe, data))
        mean = self._family.mean(self._link(new))
        if self.classes is not None and mean.ndim == 2:
            added = {".fitted": likeliest(mean, self.classes)}
            added |= {f".fitted{name}": p for name, p in zip(self.classes, mean.T, strict=True)}
        else:
            added = {".fitted": mean}
        table = pd.DataFrame({k: v if own else new.rows.label(v).array for k, v in added.items()})
        if mean.ndim == 1 and response.is_in(data):
            new = design if own else apply_recipe(design.recipe, data, response=True)
            errors = read_outcome(new, self._family).y - self._family.mean(self._link(new))
            table[".resid"] = errors if own else new.rows.label(errors).to_numpy()
        if mean.ndim == 1 and own:
            for name in ("hat", "std_resid", "cooksd"):
                table["." + name.replace("_", ".")] = self._influence[name].to_numpy()
        return appended(data, table)

    def plot(self, which: str | int = "residuals", *, ax: "Axes | None" = None) -> "Axes":
        """Draw one of R's diagnostic plots, and name the three most extreme rows.

        Parameters
        ----------
        which : {"residuals", "qq", "scale", "cook", "leverage"}, or R's number from 1 to 5
            Residuals against fitted values, their normal quantiles, their size against fitted
            values, Cook's distances, or residuals against leverage.
        ax : Axes, optional
            Where to draw.

        Returns
        -------
        Axes
        """
        from statdr.plots.diagnostics import draw_diagnostic

        if self.df_residual < 1 or not self.deviance > 0:
            raise ValueError("The fit is exact, so there are no residuals to plot.")
        exact = self._family.is_least_squares
        return draw_diagnostic(which, self._influence, self._basis.rank, exact, ax)

    def effectplot(
        self, variable: Any, *, by: Any = None, level: float = 0.95, ax: "Axes | None" = None
    ) -> "Axes":
        """Plot the fitted mean against one column, through every term that reads it.

        The other columns are held at their medians or commonest levels. In least squares, the
        dots are partial residuals: the curve at each row's value, plus that row's residual.

        Parameters
        ----------
        variable : column name
            The column that varies.
        by : column name, optional
            Draw a curve for each of its values or, if they are many, for its 10%, 50% and 90%
            quantiles, which have no dots.
        level : float
            Of the pointwise confidence band.
        ax : Axes, optional
            Where to draw.

        Returns
        -------
        Axes
        """
        from statdr.linear.effects import effectplot

        return effectplot(self, variable, by, level, ax)

    @property
    def _response(self) -> Any:
        return self._design.recipe.required_response.label

    @property
    def _df(self) -> float:
        """The degrees of freedom of t tests; infinite for z."""
        return self.df_residual if self._family.has_dispersion else np.inf

    @property
    def _root(self) -> Array:
        """L for which ``L @ L.T`` is the covariance of `_effects`, at dispersion 1."""
        return np.eye(self._basis.rank)

    @cached_property
    def _outcome(self) -> Outcome:
        return read_outcome(self._design, self._family)

    @cached_property
    def _eta(self) -> Array:
        return self._link(self._design)

    @cached_property
    def _influence(self) -> pd.DataFrame:
        deviance, pearson = self._resid("deviance"), self._resid("pearson")
        curvature = self._family.derivatives(self._outcome.y, self._eta)[1]
        hat = self._outcome.weights * curvature * self._squares(self._design)
        hat[hat > 1 - 1e-10] = 1
        room = np.where(hat < 1, 1 - hat, np.nan)
        spread = np.sqrt(room * (self.dispersion or np.nan))
        columns = {
            "eta": self._eta,
            "pearson": pearson,
            "hat": hat,
            "std_resid": deviance / spread,
            "std_pearson": pearson / spread,
            "cooksd": (pearson / spread) ** 2 * hat / room / (self._basis.rank or np.nan),
        }
        return pd.DataFrame(columns, self._design.rows.index)

    @property
    def _portable(self) -> "Fitted":
        return self._on(self._design.portable)

    def _on(self, design: Design) -> "Fitted":
        """Return the same fit, bound to the rows of one partition."""
        return self if design is self._design else replace(self, _design=design)

    def _residuals_of(self, design: Design, type: str) -> Any:
        return design.rows.label(self._on(design)._resid(type), self.classes, name=self._response)

    def _check_estimable(self, design: Design) -> Design:
        basis = self._basis
        if not basis.reported.all() and (odd := basis.inestimable(design.matrix)).any():
            warn(
                f"The data cannot determine the prediction for {counted(int(odd.sum()), 'row')} "
                f"({listing(design.rows.index[odd], 3)}), where the dependences in alias() do not "
                "hold. The aliased coefficients were taken as zero."
            )
        return design

    def _link(self, design: Design) -> Array:
        eta = self._basis.combine(design.matrix, self._effects)
        return eta if design.offset is None else eta + design.offset

    def _squares(self, design: Design) -> Array:
        """Return the variance of each row's linear predictor, at dispersion 1."""
        rows = self._basis.combine(design.matrix, self._root)
        return np.einsum("ij,ij->i", rows, rows)

    def _resid(self, type: str) -> Array:
        return self._outcome.residuals(self._family, self._eta, type)
