"""``pcr``."""

import numbers
from typing import Any

import numpy as np

from statdr.base.checks import flag, generator, one_of, warn, whole
from statdr.base.types import Seed
from statdr.design import make_design
from statdr.numerics.moments import moments
from statdr.numerics.paths import Path, principal_directions
from statdr.regression.problem import Problem
from statdr.regression.result import ComponentRegression
from statdr.regression.segments import Segments
from statdr.regression.validation import validation as summarise


def pcr(
    formula: str,
    data: Any,
    *,
    ncomp: int | float | str | None = None,
    scale: bool = False,
    family: str = "gaussian",
    validation: str = "none",
    segments: Any = 10,
    repeats: int = 1,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    seed: Seed = 0,
    progress: bool = True,
) -> ComponentRegression:
    """Regress a response on the principal components of the predictors.

    Parameters
    ----------
    formula : str
        Such as ``"y ~ ."``. The predictors are always centred, so there is always an intercept.
    data : table
        Its columns.
    ncomp : int, float or "cv", optional
        The number of components; the share of the predictors' variance that they must keep, such
        as 0.9; or ``"cv"``, to cross-validate every size and keep the one-sigma choice. By
        default, the numerical rank.
    scale : bool
        Divide each predictor by its standard deviation, afresh in each fold.
    family : str
        The response's distribution.
    validation : {"none", "CV", "LOO"}
        Cross-validate over `segments`, or leave out one row at a time.
    segments : int, list of arrays, or splitter
        The folds of cross-validation and of the jackknife: a count, the row positions held out in
        each, or a scikit-learn splitter.
    repeats : int
        How many times to draw random folds.
    weights : array or column name, optional
        Whole numbers give the estimates of repeated rows; standard errors are as in R's ``lm``.
    subset : array or column name, optional
        The rows to use, as True and False or as positions.
    na_action : {"omit", "exclude", "fail"}
        Drop incomplete rows, drop them but give them NaN fitted values, or raise an error.
    seed : int or Generator
        For the folds.
    progress : bool
        Show a bar if the work passes two seconds.

    Returns
    -------
    ComponentRegression

    Examples
    --------
    >>> fit = sd.pcr("Salary ~ .", sd.data("Hitters"), scale=True, validation="LOO")
    >>> fit.rmsep().loc[[0, 1, 6]].round(2).tolist()
    [451.98, 351.98, 342.55]
    >>> fit.select_ncomp()
    1
    """
    one_of("family", family, ("gaussian",))
    validation = one_of("validation", validation, ("none", "CV", "LOO"))
    if isinstance(ncomp, str):
        ncomp = one_of("ncomp, if not a number,", ncomp, ("cv",))
        validation = "CV" if validation == "none" else validation
    options = {"weights": weights, "subset": subset, "na_action": na_action}
    design = make_design(formula, data, response=True, **options)
    n, p = design.shape
    if n < 3 or p < 1:
        raise ValueError(
            f"pcr needs a predictor and three rows or more ({design.rows.describe()})."
        )
    problem = Problem(
        design, flag("scale", scale), principal_directions, flag("progress", progress)
    )
    if problem.y.shape[1] > 1:
        raise ValueError("pcr takes one response.")
    plan = Segments.read(segments, repeats, validation == "LOO", design.rows, generator(seed))

    first = None if validation == "none" else problem.folds(plan.partitions[0])
    total = moments(problem.matrix, design.weights) if first is None else first.total
    path = problem.full_path(total)
    limit = min(n - 1, p) if first is None else min(n - plan.largest - 1, p)
    sizes = _sizes(ncomp, path, limit, validated=first is not None)
    training = problem.mean_squared_errors(path, total, total, sizes)
    if first is None:
        return ComponentRegression(sizes, problem, plan, total, path, training, None, None)

    if design.recipe.learns:
        tallies = [problem.resample_relearning(part, path, sizes) for part in plan.partitions]
    else:
        others = (problem.folds(part) for part in plan.partitions[1:])
        tallies = [problem.resample(first, path, sizes)]
        tallies += [problem.resample(folds, path, sizes) for folds in others]
    errors = summarise(tallies, training, problem.y, design.weights, plan.describe())
    chosen = errors.choose("onesigma") if ncomp == "cv" else sizes
    refits = None if design.recipe.learns else tallies
    return ComponentRegression(chosen, problem, plan, total, path, training, errors, refits)


def _sizes(ncomp: Any, path: Path, limit: int, *, validated: bool) -> int:
    """Return the largest number of components to fit."""
    rank = len(path.squares)
    if limit < 1:
        raise ValueError("The folds leave too few rows to fit a component. Use more segments.")
    if ncomp is None or ncomp == "cv":
        return min(rank, limit)
    if isinstance(ncomp, numbers.Real) and not isinstance(ncomp, numbers.Integral):
        if ncomp == 1:
            raise ValueError("ncomp=1.0 is ambiguous: write 1 for one component, or None for all.")
        if 0 < float(ncomp) < 1:
            shares = np.cumsum(path.squares) / path.total
            return min(int(np.searchsorted(shares, float(ncomp) - 1e-12)) + 1, rank, limit)
    name = "With these rows, columns and folds, ncomp" if validated else "ncomp"
    count = whole(name, ncomp, 0, limit)
    if count > rank:
        warn(f"The predictors have rank {rank}, so the fit has {rank} components, not {count}.")
    return min(count, rank)
