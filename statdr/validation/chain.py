"""The whole chain, from formula terms through steps to the model, once fitted."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statdr.base.checks import counted, one_of
from statdr.base.pickling import HoldsFunctions
from statdr.base.result import Result
from statdr.base.types import Array
from statdr.design import Recipe, Rows, apply_recipe
from statdr.design.frames import as_frame, as_rows
from statdr.validation.calibration import Correction
from statdr.validation.learners import Learner
from statdr.validation.output import Output


@dataclass(frozen=True, eq=False, repr=False)
class Chain(HoldsFunctions, Result):
    """Formula terms, steps and a model, all fitted to the same rows.

    Attributes
    ----------
    model : object
        What `fit` returned, or the fitted copy of the estimator. After rebalancing its own
        probabilities are those of the balanced rows: use `predict`.
    steps : tuple
        The fitted steps, in order, without the resamplers.
    classes : Index or None
        The response's levels, in classification.
    """

    model: Any
    steps: tuple[Any, ...]
    classes: pd.Index | None
    _learner: Learner
    _recipe: Recipe
    _reads_table: bool = False
    _fills_missing: bool = False
    _correction: Correction | None = None

    @property
    def threshold(self) -> float | None:
        """The probability above which the second of two classes is predicted."""
        if self.classes is None or len(self.classes) > 2:
            return None
        return 0.5 if self._correction is None else self._correction.threshold

    def predict(self, newdata: Any, *, type: str = "response") -> Any:
        """Predict new rows.

        Parameters
        ----------
        newdata : table
            Its columns are matched by name.
        type : {"response", "class", "uncorrected"}
            In classification, the probability of the second class (of each, if there are more),
            or the class predicted. A classifier with no probabilities always gives the class.
            After rebalancing, the last gives the model's own probabilities, which are biased.

        Returns
        -------
        Series or DataFrame
            One row for each row given, NaN where that is incomplete and no step fills it.
        """
        kinds = ("response",) if self.classes is None else ("response", "class", "uncorrected")
        if (type := one_of("type", type, kinds)) == "uncorrected":
            return replace(self, _correction=None).predict(newdata)
        labels = type == "class"
        table = as_frame(as_rows(newdata), "newdata")
        design = apply_recipe(self._recipe, table, keep_missing=self._fills_missing)
        if not len(design.rows):
            output = Output(np.empty(0, dtype=float if self.classes is None else int))
            if self.classes is not None and not labels:
                output = Output(output.point, np.empty((0, len(self.classes))), True)
        elif self._reads_table:
            output = self._output(table.take(design.rows.positions), None)
        else:
            X = pd.DataFrame(design.matrix.read(), design.rows.index, design.columns)
            output = self._output(X, design.offset)
        output = Output(output.point) if labels else output
        return labelled(output, design.rows, self.classes, self._recipe.required_response.label)

    def _output(self, X: pd.DataFrame, offset: Array | None) -> Output:
        for step in self.steps:
            X = transformed(step, X)
        output = self._learner.predict(self.model, self._learner.newdata(X, offset), self.classes)
        if self._correction is None or output.scores is None or not output.probabilities:
            return output
        return output._replace(scores=self._correction(output.scores))

    def __repr__(self) -> str:
        return f"<Chain: {counted(len(self.steps), 'fitted step')}, then {self._learner.name}>"


def labelled(output: Output, rows: Rows, classes: pd.Index | None, name: Any) -> Any:
    """Return predictions as ``predict`` does: numbers, probabilities or, lacking those, classes."""
    if classes is None:
        return rows.label(output.point.copy(), name=name)
    if output.scores is None or not output.probabilities:
        return rows.label(pd.Categorical.from_codes(output.point, classes), name=name)
    values = output.scores[:, 1] if len(classes) == 2 else output.scores
    return rows.label(values.copy(), classes, name=name)


def transformed(step: Any, X: pd.DataFrame) -> pd.DataFrame:
    """Apply a fitted step, and check that every row is still in its place."""
    if not hasattr(step, "transform"):
        raise TypeError(
            f"A step's fit must return an object with transform(X), and returned a "
            f"{type(step).__name__}. End it with 'return self'."
        )
    out = step.transform(X)
    if np.ndim(out) != 2 or np.shape(out)[0] != len(X):
        raise ValueError(
            f"{type(step).__name__}.transform must give a table with a row for each of the "
            f"{len(X):,} rows, and gave the shape {np.shape(out)}. Only resample may change rows."
        )
    if not isinstance(out, pd.DataFrame):
        return pd.DataFrame(out, X.index, [f"V{j + 1}" for j in range(np.shape(out)[1])])
    if out.index.equals(X.index):
        return out
    if not isinstance(out.index, pd.RangeIndex):
        raise ValueError(f"{type(step).__name__}.transform must keep the rows in their order.")
    return out.set_axis(X.index)
