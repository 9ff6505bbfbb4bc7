"""From the arguments of ``pcr`` and ``plsr`` to a result: design, compute, validate, choose."""

import numbers
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from statdr.base.checks import count_or_share, counted, flag, generator, number, one_of, warn, whole
from statdr.base.types import Positions, Seed
from statdr.design import Design, make_design
from statdr.linear.families import Family, read_family
from statdr.linear.outcome import read_outcome
from statdr.numerics.decompose import are_few
from statdr.numerics.threads import small_blas
from statdr.regression.generalized import Generalized
from statdr.regression.least_squares import LeastSquares
from statdr.regression.measures import measures_of
from statdr.regression.models import Models
from statdr.regression.problem import Problem
from statdr.regression.result import ComponentRegression
from statdr.regression.segments import Segments

SPARE = 2
"""Components found past those asked for: plots need two, and one shows that the rank is higher."""


@dataclass(frozen=True, eq=False)
class Arguments:
    """The user's arguments, unchecked, and whether they went to ``plsr``."""

    formula: str
    data: Any
    ncomp: Any
    scale: bool
    family: Any
    screen: int | None
    validation: str
    segments: Any
    repeats: int
    measure: str | None
    tune_fraction: float | None
    weights: Any
    subset: Any
    na_action: str
    seed: Seed
    progress: bool
    partial: bool

    def fit(self) -> ComponentRegression:
        """Fit the models, validate them if asked, and warn of any fault in the one chosen."""
        validation = one_of("validation", self.validation, ("none", "CV", "LOO"))
        choose, loo = self._chooses(), validation == "LOO"
        problem, rng = self._problem(), generator(self.seed)
        measure = one_of("measure", self.measure, (None, *measures_of(problem.family)))
        with small_blas(min(problem.design.shape)):
            if self.tune_fraction is None:
                validate = choose or validation != "none"
                models = self._models(problem, self._segments(problem, loo, rng), validate)
                found = models.validate() if validate else None
            else:
                sample = problem.take(self._sample(problem, rng))
                tuned = self._models(sample, self._segments(sample, loo, rng), True)
                found, segments = tuned.validate(), self._segments(problem, False, rng)
                models = self._models(problem, segments, False, tuned.sizes)
        ncomp = models.sizes
        if found is not None:
            found = replace(found, measure=measure or found.measure)
            ncomp = min(ncomp, found.choose("onesigma", found.measure)) if choose else ncomp
        if complaint := models.complaint(ncomp):
            warn(complaint)
        return ComponentRegression(ncomp, models, found)

    def _chooses(self) -> bool:
        """Tell whether cross-validation is to choose the size."""
        if isinstance(self.ncomp, str):
            return bool(one_of("ncomp, if not a number,", self.ncomp, ("cv",)))
        if self.tune_fraction is not None and self.ncomp is not None:
            raise ValueError('tune_fraction chooses ncomp, so give ncomp="cv" or leave it out.')
        return self.tune_fraction is not None

    def _problem(self) -> Problem:
        family = read_family(self.family)
        rows = {"weights": self.weights, "subset": self.subset, "na_action": self.na_action}
        principal = not self.partial and self.screen is None
        design = make_design(
            self.formula, self.data, response=True, sparse=principal, distributed=True, **rows
        )
        if not design.in_memory:
            self._refuse_rows(family)
        n, p = design.shape
        if n < 3 or p < 1:
            raise ValueError(
                f"{'plsr' if self.partial else 'pcr'} needs a predictor and three rows or more "
                f"({design.rows.describe()})."
            )
        keep = p if self.screen is None else whole("screen", self.screen)
        return Problem(
            design,
            family,
            None if family.is_least_squares else read_outcome(design, family),
            flag("scale", self.scale),
            self.partial,
            keep if keep < p else None,
            flag("progress", self.progress),
            few=principal and self._are_few(design),
        )

    def _refuse_rows(self, family: Family) -> None:
        """Refuse, for a Dask collection, what cannot be done from moments."""
        asked = {
            f'family="{family.name}"': not family.is_least_squares,
            'validation="LOO"': self.validation.upper() == "LOO",
            "tune_fraction": self.tune_fraction is not None,
        }
        for name in filter(asked.get, asked):
            raise ValueError(
                f"{name} needs the rows in memory, and the data are a Dask collection. Leave it "
                "out, or fit a sample such as data.sample(frac=0.01).compute()."
            )

    def _are_few(self, design: Design) -> bool:
        """Tell whether to leave all but the leading components uncomputed."""
        n, p = design.shape
        if not isinstance(self.ncomp, numbers.Integral) or (p < 1000 and p < n):
            return False
        return self.validation.upper() != "LOO" and are_few(design.matrix, int(self.ncomp) + SPARE)

    def _segments(self, problem: Problem, loo: bool, rng: np.random.Generator) -> Segments:
        rows = problem.design.rows if problem.rows is None else None
        options: Any = {"n": problem.count, "rng": rng, "strata": problem.strata, "rows": rows}
        return Segments.read(self.segments, self.repeats, loo=loo, **options)

    def _sample(self, problem: Problem, rng: np.random.Generator) -> Positions:
        """Draw the rows on which to tune, the same share of each class."""
        share = number("tune_fraction", self.tune_fraction, 0, 1)
        if not (isinstance(self.segments, numbers.Number) or hasattr(self.segments, "split")):
            raise ValueError("With tune_fraction, give segments as a count or a splitter.")
        n, strata = problem.count, problem.strata
        if (count := round(share * n)) < 10:
            raise ValueError(
                f"tune_fraction={share:g} leaves {counted(count, 'row')} of {n:,} to "
                "cross-validate, and it takes at least 10. Raise it, or leave it out."
            )
        if strata is None:
            return np.sort(rng.choice(n, count, replace=False, shuffle=False))
        order = rng.permutation(n)
        order = order[np.argsort(strata[order], kind="stable")]
        return np.sort(order[np.arange(count) * n // count])

    def _models(
        self, problem: Problem, segments: Segments, validate: bool, most: int | None = None
    ) -> Models:
        """Find the components of a problem's rows, reading them once."""
        n, p = problem.count, problem.keep or len(problem.design.columns)
        limit = min(n - 1 - (segments.largest if validate else 0), p, most or p)
        if limit < 1:
            raise ValueError("The folds leave too few rows to fit a component. Use more segments.")
        name = "With these rows, columns and folds, ncomp" if validate else "ncomp"
        every = self.ncomp is None or isinstance(self.ncomp, str)
        asked: Any = None if every else count_or_share(name, self.ncomp, 0, limit)
        gaussian = problem.family.is_least_squares
        folds = (problem.folds(segments.partitions[0]),) if validate and gaussian else ()
        total = folds[0].total if folds else problem.moments()
        # Principal components come all at once. Partial ones each cost more, and plots need two.
        count = max(asked if isinstance(asked, int) else limit, 2) if problem.partial else p
        count = asked + SPARE if problem.few else count
        if problem.rows is None:
            path = problem.full_path(total, count)
        else:  # A column may be constant in a sample by chance.
            path = problem.fit(total, count).real()
        rank, kind = len(path.squares), LeastSquares if gaussian else Generalized
        models = kind(problem, segments, total, path, min(rank, limit), folds)
        if isinstance(asked, float):
            shares = np.cumsum(models.explained) / path.total
            asked = min(int(np.searchsorted(shares, asked - 1e-12)) + 1, models.sizes)
        if asked is not None and asked > rank:
            warn(f"The predictors have rank {rank}, so the fit has {rank} components, not {asked}.")
        return models if asked is None else replace(models, sizes=min(asked, rank))
