"""Generalised linear models on components."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from statdr.base.types import Array, Positions
from statdr.design import Design
from statdr.linear.families import Family
from statdr.linear.irls import Solution, dispersion, fit_glm
from statdr.linear.outcome import Outcome, read_outcome
from statdr.linear.robust import Sandwich
from statdr.numerics.threads import in_lanes
from statdr.regression.held_out import Validation
from statdr.regression.measures import measure
from statdr.regression.models import Estimates, Models, regressors
from statdr.regression.problem import Problem


class Generalized(Models):
    """Maximum likelihood on the scores. Each size is a fit of its own, made on first use."""

    @property
    def outcome(self) -> Outcome:
        """The response of the rows fitted."""
        return _outcome(self.problem)

    @property
    def equations(self) -> pd.Index:
        """The response's label, or those of its classes after the first."""
        classes, response = self.outcome.classes, self.problem.design.recipe.required_response
        if classes is None or self.outcome.y.ndim == 1:
            return pd.Index([response.label], tupleize_cols=False)
        return classes[1:]

    def solution(self, size: int) -> Solution:
        """Return the fit of one size."""

        def solve() -> Solution:
            x = regressors(self.path, self.problem.predictors, size)
            return fit_glm(self.problem.family, x, self.outcome)

        return self.remembered(("solution", size), solve)

    def complaint(self, size: int) -> str | None:
        """Say if a model is separated, or did not converge."""
        return self.solution(size).complaint

    def on_scores(self, size: int) -> Array:
        """Return the intercept and the components' slopes, by equations."""
        return self.solution(size).coefficients.reshape(size + 1, -1)

    def covariance(self, size: int) -> tuple[Array, float]:
        """Return each equation's covariance of `on_scores`, and the degrees of freedom."""
        family, solution = self.problem.family, self.solution(size)
        roots = solution.inverse_root.reshape(len(self.equations), size + 1, -1)
        df = self.total.count - size - 1 if family.has_dispersion else np.inf
        return roots @ roots.mT * dispersion(family, self.outcome, solution), df

    def results(self, size: int, cov_type: str = "nonrobust", **cov_kwds: Any) -> list[Any]:
        """Return statsmodels' results on the scores."""
        from statdr.linear.wrapping import glm_results

        family, outcome, solution = self.problem.family, self.outcome, self.solution(size)
        response = self.problem.design.recipe.required_response
        scale = dispersion(family, outcome, solution)
        options: Any = {"response": response.label, "cov_type": cov_type, "cov_kwds": cov_kwds}
        return [glm_results(family, outcome, self.exog(size), solution, scale, **options)]

    def sandwiches(self, size: int) -> list[Sandwich]:
        """Return what the robust covariances of `on_scores` need."""
        problem, solution = self.problem, self.solution(size)
        x, root = regressors(self.path, problem.predictors, size), solution.inverse_root
        return [
            Sandwich(problem.design, problem.family, self.outcome, x, solution.eta, root, False)
        ]

    def refit(self, problem: Problem, size: int) -> Estimates:
        """Find the components and the coefficients afresh, on other rows."""
        path = problem.fit(problem.moments(), size).real()
        x = regressors(path, problem.predictors, size)
        found = fit_glm(problem.family, x, _outcome(problem), tol=_enough(problem.family))
        return path.in_units(found.coefficients.reshape(x.shape[1], -1)), path.scale

    def errors(self, design: Design | None = None) -> dict[str, Array]:
        """Return each measure of error by sizes, on the rows fitted or on others."""
        problem = self.problem
        x = regressors(self.path, problem.predictors, self.sizes)
        path = self.remembered("path", lambda: _nested(problem, x, self.sizes)[0])
        outcome = self.outcome
        if design is not None:
            x, outcome = regressors(self.path, design.matrix, self.sizes), self._read(design)
        found = measure(problem.family, outcome, _predictors(x, path, outcome.offset))
        return {name: curve[:1] for name, curve in found.items()}

    def residuals(self, design: Design, size: int) -> Array:
        """Return deviance residuals; for the multinomial, 0 or 1 less each class's probability."""
        family, outcome, eta = self.problem.family, self._read(design), self.predictor(design, size)
        if outcome.y.ndim == 2:
            return outcome.residuals(family, eta, "response")
        return outcome.residuals(family, eta[:, 0], "deviance")[:, None]

    def statistics(self, size: int) -> dict[str, Any]:
        """Return the deviances and their degrees of freedom."""
        solution, width = self.solution(size), len(self.equations)
        rows = int(np.count_nonzero(self.outcome.weights))
        return {
            "null_deviance": self.solution(0).deviance,
            "df_null": (rows - 1) * width,
            "deviance": solution.deviance,
            "df_residual": (rows - size - 1) * width,
            "dispersion": dispersion(self.problem.family, self.outcome, solution),
            "converged": solution.converged,
        }

    def validate(self) -> Validation:
        """Cross-validate every size, and average the repeats."""
        family, repeats, default = self.problem.family, [], "deviance"
        for partition in self.segments.partitions:
            eta, separated = self._held_out(partition)
            repeats.append(measure(family, self.outcome, eta, partition))
            if separated and family.classifies:  # One sure mistake makes the deviance infinite.
                default = "msep"
        curves = {name: tuple(np.mean([r[name] for r in repeats], axis=0)) for name in repeats[0]}
        squares = curves["msep"][0][None]
        return Validation(curves, default, squares, None, self.segments, self.problem.rows)

    def _read(self, design: Design) -> Outcome:
        return read_outcome(design, self.problem.family, self.outcome.classes)

    def _held_out(self, partition: Positions) -> tuple[Array, bool]:
        """Return the held-out linear predictors, sizes first, and whether a fit was separated."""
        eta = np.empty((self.sizes + 1, *self.solution(0).eta.shape))

        def one(fold: int) -> bool:
            held, rest = np.flatnonzero(partition == fold), np.flatnonzero(partition != fold)
            problem = self.problem.relearnt(rest)
            training, test = problem.take(rest), problem.take(held)
            path = training.fit(training.moments(), self.sizes).real()
            scores = partial(regressors, path, size=self.sizes)
            fits, separated = _nested(training, scores(training.predictors), self.sizes)
            eta[:, held] = _predictors(scores(test.predictors), fits, _outcome(test).offset)
            return separated

        def lane(folds: Any) -> bool:
            return sum(map(one, self.problem.watch(folds))) > 0

        folds = range(int(partition.max()) + 1)
        return eta, any(in_lanes(lane, folds)) if eta.size > 1e5 else lane(folds)


def _outcome(problem: Problem) -> Outcome:
    assert problem.outcome is not None
    return problem.outcome


def _enough(family: Family) -> float:
    """Return a last step, in standard errors, that leaves a refit good to about seven digits.

    With the natural link the step is Newton's, which squares the error.
    """
    natural = {"binomial": "logit", "multinomial": "logit", "poisson": "log", "Gamma": "inverse"}
    return 1e-3 if natural.get(family.name) == family.link else 1e-7


def _nested(problem: Problem, x: Array, sizes: int) -> tuple[list[Array], bool]:
    """Return the coefficients of each size, and whether any size is separated."""
    family, start, fits, separated = problem.family, None, [], False
    for size in range(1, x.shape[1] + 1):
        found = fit_glm(family, x[:, :size], _outcome(problem), start, tol=_enough(family))
        fits.append(found.coefficients)
        separated |= found.separation is not None
        padded = np.concatenate([found.coefficients, np.zeros_like(found.coefficients[:1])])
        start = padded if found.converged else None
    # Past the rank of these rows, the model stays as it is.
    return fits + fits[-1:] * (sizes + 1 - len(fits)), separated


def _predictors(x: Array, fits: list[Array], offset: Array | None) -> Array:
    eta = np.array([x[:, : len(coefficients)] @ coefficients for coefficients in fits])
    return eta if offset is None else eta + offset
