"""Fitting the whole chain to some rows, and to nothing else."""

import copy
import inspect
from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from statdr.base.checks import listing
from statdr.base.result import Result
from statdr.base.types import Array, Positions
from statdr.design import Design
from statdr.sampling.folds import partitions
from statdr.validation.calibration import fit_correction, odds_shift
from statdr.validation.chain import Chain, transformed
from statdr.validation.learners import FormulaLearner, Learner, fresh
from statdr.validation.output import Output
from statdr.validation.task import Task, factor_columns

INNER_FOLDS = 3


@dataclass(frozen=True, eq=False)
class Procedure:
    """All that is needed to fit the chain to any of a task's rows.

    Attributes
    ----------
    by_row : dict
        The arguments of `fit` that have a value for each of the task's rows.
    table : (str, DataFrame) or None
        The formula and the task's rows of the user's table, if `fit` can take them as they are.
    logistic : bool
        Whether a shift of the odds is enough to undo rebalancing.
    """

    task: Task
    learner: Learner
    steps: tuple[Any, ...]
    by_row: dict[str, np.ndarray]
    table: tuple[str, pd.DataFrame] | None
    logistic: bool

    @property
    def resamples(self) -> bool:
        """Whether a step changes the training rows."""
        return any(hasattr(step, "resample") for step in self.steps)

    @property
    def names(self) -> tuple[str, ...]:
        """Of the steps, then of the model."""
        plain = object.__repr__
        steps = [type(s).__name__ if type(s).__repr__ is plain else repr(s) for s in self.steps]
        return (*steps, self.learner.name)

    def fit(self, rows: Positions, seed: int, *, correct: bool = True) -> tuple[Chain, Design]:
        """Fit to some rows. Give too the design of all rows, with its terms learnt from those."""
        task, learner, rng = self.task, self.learner, np.random.default_rng(seed)
        design = task.design
        if self.table is not None and task.is_whole(rows):
            assert isinstance(learner, FormulaLearner)
            by_row = {name: values[rows] for name, values in self.by_row.items()}
            model = learner.fit_rows(self.table[0], self.table[1].take(rows), by_row)
            return Chain(model, (), task.classes, learner, design.recipe, True), design

        correct = correct and self.resamples and task.classes is not None
        # The inner fits come first, in case the copies of a user's step share their state.
        inner = self._inner_outputs(rows, rng) if correct and not self.logistic else None
        design = design.relearnt(rows) if design.recipe.learns else design
        steps, X, y, origin = self._prepare(design, rows, rng)
        by_row = {name: values[origin] for name, values in self.by_row.items()}
        offset = _offset(design, origin)
        model = learner.fit_columns(X, y, offset, by_row, design.recipe.intercept, rng)
        fills = fills_missing(self.steps)
        chain = Chain(model, steps, task.classes, learner, design.recipe, False, fills)
        if correct and self.logistic:
            inner = rows, self.predict(chain, design, rows)
        if not correct or (inner is not None and not inner[1].probabilities):
            return chain, design
        true = task.totals(rows)
        weights = None if task.weights is None else task.weights[origin]
        correction = odds_shift(true, np.bincount(y.array.codes, weights, len(true)).astype(float))
        if inner is not None and inner[1].scores is not None:
            seen, calibrate = inner[0], not self.logistic
            correction = fit_correction(
                inner[1].scores, task.target[seen], task.mass[seen], correction, calibrate=calibrate
            )
        return replace(chain, _correction=correction), design

    def predict(self, chain: Chain, design: Design, rows: Positions) -> Output:
        """Predict some of the task's rows from what `fit` returned."""
        if chain._reads_table and self.table is not None:
            output = chain._output(self.table[1].take(rows), None)
        else:
            output = chain._output(self._columns(design, rows), _offset(design, rows))
        values = output.point if output.scores is None else output.scores.sum(axis=1)
        if not np.isfinite(values).all():
            lacking = listing(design.rows.index[rows[~np.isfinite(values)]], 3)
            raise ValueError(f"The model gave no finite prediction for row {lacking}.")
        return output

    def _columns(self, design: Design, rows: Positions) -> pd.DataFrame:
        task = self.task
        values = task.row_major.take(rows, 0) if design is task.design else design.matrix.read(rows)
        return pd.DataFrame(values, design.rows.index.take(rows), design.columns, copy=False)

    def _prepare(
        self, design: Design, rows: Positions, rng: np.random.Generator
    ) -> tuple[tuple[Any, ...], pd.DataFrame, pd.Series, Positions]:
        """Fit the steps. Give too the rows that come out, and the task's row behind each."""
        task, fitted, origin = self.task, [], rows
        X, y = self._columns(design, rows), task.y.take(rows)
        follow = bool(self.by_row) or design.offset is not None
        for template in self.steps:
            step = fresh(template, rng)
            context: dict[str, Any] = {"seed": int(rng.integers(2**31))}
            context |= {} if task.weights is None else {"weights": task.weights[origin]}
            if not hasattr(step, "resample"):
                fitted.append(_call(step.fit, X, y, context))
                X = transformed(fitted[-1], X)
                continue
            if follow and not X.index.is_unique:
                X, y = X.reset_index(drop=True), y.reset_index(drop=True)
            context |= {"categorical": factor_columns(design.recipe)}
            before, (X, y) = y, _resampled(step, X, y, context)
            if follow:
                origin = origin[_sources(step, before, y)]
        return tuple(fitted), X, y, origin

    def _inner_outputs(
        self, rows: Positions, rng: np.random.Generator
    ) -> tuple[Positions, Output] | None:
        """Predict training rows from inner folds, or give None if a class is too rare for that."""
        task = self.task
        groups = None if task.groups is None else task.groups[rows]
        (folds,) = partitions(
            INNER_FOLDS, len(rows), rng=rng, strata=task.target[rows], groups=groups
        )
        splits = [(rows[folds != k], rows[folds == k]) for k in range(folds.max() + 1)]
        present = task.totals(rows) > 0
        if any(np.any(present & (task.totals(training) == 0)) for training, _ in splits):
            return None
        scores = []
        for training, held in splits:
            fitted = self.fit(training, int(rng.integers(2**63)), correct=False)
            output = self.predict(*fitted, held)
            if output.scores is None or not output.probabilities:
                return held, output
            scores.append(output.scores)
        seen = np.concatenate([held for _, held in splits])
        return seen, Output(task.target[seen], np.vstack(scores), True)


class Final:
    """The chain fitted to all rows, on first use. A pickle holds the chain and not the table."""

    def __init__(self, procedure: Procedure, seed: int) -> None:
        self._state: tuple[Procedure, int] | Chain = procedure, seed

    def chain(self) -> Chain:
        """Return it, sharing no state with the user's own steps and estimator."""
        state = self._state
        if not isinstance(state, Chain):
            procedure, seed = state
            state = procedure.fit(np.arange(len(procedure.task.y)), seed)[0]
            steps = tuple(s if isinstance(s, Result) else copy.deepcopy(s) for s in state.steps)
            own = isinstance(procedure.learner, FormulaLearner)
            model = state.model if own else copy.deepcopy(state.model)
            self._state = state = replace(state, steps=steps, model=model)
        return state

    def __getstate__(self) -> dict[str, Chain]:
        return {"_state": self.chain()}


def read_steps(steps: Any) -> tuple[Any, ...]:
    """Check the user's steps, and copy them."""
    steps = tuple(steps) if isinstance(steps, list | tuple) else () if steps is None else (steps,)
    for step in steps:
        if isinstance(step, type | pd.Series | pd.DataFrame) or not (
            hasattr(step, "fit") or hasattr(step, "resample")
        ):
            raise TypeError(
                "A step is an object with fit(X, y) or resample(X, y), such as sd.screen(10), "
                f"not {getattr(step, '__name__', type(step).__name__)!r}."
            )
    return tuple(map(fresh, steps))


def fills_missing(steps: tuple[Any, ...]) -> bool:
    """Tell whether a step deals with incomplete rows."""
    return any(getattr(step, "fills_missing", False) for step in steps)


def _offset(design: Design, rows: Positions) -> Array | None:
    return None if design.offset is None else design.offset[rows]


def _call(method: Callable[..., Any], X: pd.DataFrame, y: pd.Series, context: Any) -> Any:
    """Call a step's method with those items of the context that its signature names."""
    named = inspect.signature(method).parameters
    given = {name: value for name, value in context.items() if name in named}
    return method(X.copy(deep=False), y.copy(deep=False), **given)


def _resampled(
    step: Any, X: pd.DataFrame, y: pd.Series, context: Any
) -> tuple[pd.DataFrame, pd.Series]:
    out = _call(step.resample, X, y, context)
    if not isinstance(out, tuple) or len(out) != 2 or len(out[0]) != len(out[1]):
        raise ValueError(f"{type(step).__name__}.resample must return X and y, of equal length.")
    X = out[0] if isinstance(out[0], pd.DataFrame) else pd.DataFrame(out[0], columns=X.columns)
    return X, pd.Series(pd.Series(out[1]).array, X.index, y.dtype, y.name)


def _sources(step: Any, before: pd.Series, after: pd.Series) -> Positions:
    """Find the row that each resampled row came from, by its label."""
    found = before.index.get_indexer(after.index)
    if np.any(found < 0) or not before.take(found).array.equals(after.array):
        raise ValueError(
            f"{type(step).__name__}.resample must give each row the index label of the row that "
            "it came from, so that weights and offsets can follow it."
        )
    return found
