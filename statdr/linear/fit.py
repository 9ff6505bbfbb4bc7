"""``lm`` and ``glm``."""

from typing import Any

import numpy as np

from statdr.base.checks import check_memory, counted, one_of, warn, whole
from statdr.base.types import Array
from statdr.design import Design, make_design
from statdr.design.response import net_response
from statdr.linear.basis import find_basis
from statdr.linear.families import Family, read_family
from statdr.linear.generalized import GeneralizedLinearModel
from statdr.linear.irls import fit_glm
from statdr.linear.least_squares import LinearModel
from statdr.linear.outcome import Outcome, read_outcome
from statdr.linear.result import unidentifiable
from statdr.numerics.moments import moments


def lm(
    formula: str,
    data: Any,
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    singular: str = "drop",
) -> LinearModel:
    """Fit a linear model by least squares.

    Parameters
    ----------
    formula : str
        Such as ``"y ~ a * b + I(x^2)"``.
    data : table
        Its columns.
    weights : array or column name, optional
        Each row's variance is proportional to the inverse of its weight, as in R.
    subset : array or column name, optional
        The rows to use, as True and False or as positions.
    na_action : {"omit", "exclude", "fail"}
        Drop incomplete rows, drop them but give them NaN fitted values, or raise an error.
    singular : {"drop", "min_norm"}
        When a column is a combination of earlier ones, give it NaN as R does, or take the
        shortest of all the coefficient vectors that fit best.

    Returns
    -------
    LinearModel

    Examples
    --------
    >>> cars = sd.data("mtcars")
    >>> sd.lm("mpg ~ wt + hp", cars).coef().round(3).to_dict()
    {'Intercept': 37.227, 'wt': -3.878, 'hp': -0.032}

    The minimum-norm solution shares a slope between two copies of a predictor.

    >>> twice = cars.assign(copy=cars["wt"])
    >>> sd.lm("mpg ~ wt + copy", twice, singular="min_norm").coef().round(3).to_dict()
    {'Intercept': 37.285, 'wt': -2.672, 'copy': -2.672}
    """
    design, options = _prepare(
        formula, data, weights, subset, na_action, singular, distributed=True
    )
    family = read_family("gaussian")
    read_outcome(design.portable, family)
    total = moments(design.matrix.beside(net_response(design)), design.weights)
    basis, effects, residual = find_basis(total, len(design.columns), **options)
    _warn(unidentifiable(len(basis.kept), total.count))
    squares = float(residual[0]) if total.count > basis.rank else 0.0
    return LinearModel(design, family, basis, total.count, effects[:, 0], squares)


def glm(
    formula: str,
    data: Any,
    *,
    family: Any = "gaussian",
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    singular: str = "drop",
    maxit: int = 100,
) -> GeneralizedLinearModel:
    """Fit a generalised linear model by maximum likelihood.

    If the data are separated, so that some estimates are infinite, it warns and the summary says
    so.

    Parameters
    ----------
    formula : str
        Such as ``"y ~ x + offset(log(exposure))"``. A binomial response may be 0 and 1, logical,
        two levels (the second is modelled), ``cbind(successes, failures)``, or proportions with
        the numbers of trials as `weights`.
    data : table
        Its columns.
    family : str or statsmodels family
        ``"gaussian"``, ``"binomial"``, ``"poisson"``, ``"Gamma"``, ``"inverse_gaussian"``,
        ``"quasibinomial"`` or ``"quasipoisson"``, with R's default link; ``"multinomial"``; or,
        for another link, such as ``sm.families.Gamma(sm.families.links.Log())``.
    weights, subset, na_action, singular
        As in `lm`.
    maxit : int
        The most iterations.

    Returns
    -------
    GeneralizedLinearModel

    Examples
    --------
    >>> fit = sd.glm("default ~ balance + student", sd.data("Default"), family="binomial")
    >>> fit.coef_table(exponentiate=True).loc["student[T.Yes]", "estimate"].round(3).item()
    0.489
    >>> fit.predict(pd.DataFrame({"balance": [2000], "student": ["No"]})).round(3).tolist()
    [0.674]
    """
    kind, maxit = read_family(family), whole("maxit", maxit)
    design, options = _prepare(formula, data, weights, subset, na_action, singular)
    outcome = read_outcome(design, kind)
    n, p = design.shape
    check_memory(n * min(n, p), "This model", "Use fewer columns, or a subset of the rows.")
    used = np.flatnonzero(outcome.weights)
    matrix = design.matrix if len(used) == n else design.matrix.take(used)
    mass = None if design.weights is None and outcome.trials is None else outcome.weights[used]
    basis = find_basis(moments(matrix, mass), p, **options)[0]
    solution = fit_glm(kind, basis.coordinates(design.matrix), outcome, maxit=maxit)
    fit = GeneralizedLinearModel(
        design, kind, basis, len(used), solution.coefficients, solution.deviance, solution
    )
    _warn(unidentifiable(len(basis.kept), len(used)) or fit._complaint)
    _warn(_not_counts(kind, outcome))
    return fit


def _prepare(
    formula: str,
    data: Any,
    weights: Any,
    subset: Any,
    na_action: str,
    singular: str,
    **options: Any,
) -> tuple[Design, dict[str, bool]]:
    min_norm = one_of("singular", singular, ("drop", "min_norm")) == "min_norm"
    design = make_design(
        formula, data, weights=weights, subset=subset, na_action=na_action, response=True, **options
    )
    n, p = design.shape
    check_memory(6 * min(n, p) * p, f"A model of {p:,} columns", "Use fewer terms.")
    return design, {"intercept": design.recipe.intercept, "min_norm": min_norm}


def _warn(message: str | None) -> None:
    if message:
        warn(message)


def _not_counts(family: Family, outcome: Outcome) -> str | None:
    """Complain if the variance is taken from a count that is not one."""
    if family.quasi or family.name not in ("binomial", "poisson"):
        return None
    counts: Array = outcome.y
    cure = "Give counts, with any exposure as offset(log(exposure))"
    if family.name == "binomial":
        trials = outcome.weights if outcome.trials is None else outcome.trials
        counts = (counts * trials)[(counts > 0) & (counts < 1)]
        cure = "Give the numbers of trials as weights"
    if not (odd := np.count_nonzero(np.abs(counts - np.rint(counts)) > 1e-3)):
        return None
    return (
        f"The {family.name} standard errors assume whole counts, which {counted(int(odd), 'row')} "
        f'lack. {cure}, or use family="quasi{family.name}".'
    )
