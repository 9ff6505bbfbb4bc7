"""Sandwich covariances, for ``lm``, ``glm``, ``pcr`` and ``plsr``."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from statdr.base.checks import listing, one_of
from statdr.base.types import Array
from statdr.design import Design
from statdr.design.per_row import group_codes
from statdr.linear.families import Family
from statdr.linear.outcome import Outcome

KINDS = ("nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster")


def read_cov_type(cov_type: str | None, groups: Any) -> str:
    """Return the kind of covariance that a user's `cov_type` and `groups` ask for."""
    default = "nonrobust" if groups is None else "cluster"
    kind = one_of("cov_type", default if cov_type is None else cov_type, KINDS)
    if (kind == "cluster") == (groups is None):
        raise ValueError('cov_type="cluster" and groups go together.')
    return kind


@dataclass(frozen=True, eq=False)
class Sandwich:
    """A fit to a design's rows, with all that its robust covariances need.

    Attributes
    ----------
    x, eta : array
        The regressors, with any constant, and the linear predictor.
    inverse_root : array
        L for which ``L @ L.T`` is the inverse information at dispersion 1.
    least_squares : bool
        Whether clusters get the further factor (n - 1) / (n - k), as they do for R's ``lm``.
    """

    design: Design
    family: Family
    outcome: Outcome
    x: Array
    eta: Array
    inverse_root: Array
    least_squares: bool

    def root(self, kind: str, groups: Any) -> tuple[Array, int | None]:
        """Return L for which ``L @ L.T`` is the covariance, and the number of any clusters."""
        used = self.outcome.weights > 0
        n, clusters = int(used.sum()), None
        if (spare := n - len(self.inverse_root)) < 1:
            raise ValueError("The fit is exact, so it has no residuals for a robust covariance.")
        slopes, curvature = self.family.derivatives(self.outcome.y, self.eta)
        rows = self.x * self.outcome.weights[:, None]
        scores = (slopes.reshape(len(used), -1, 1) * rows[:, None, :]).reshape(len(used), -1)[used]
        if kind == "HC1":
            scores *= np.sqrt(n / spare)
        elif kind in ("HC2", "HC3"):
            room = self._room(kind, curvature)[used]
            scores /= (room if kind == "HC3" else np.sqrt(room))[:, None]
        elif kind == "cluster":
            design = self.design
            table = design.frame if design.extras is None else design.extras
            codes = group_codes(design.rows.align(groups, "groups", table)[used])
            scores = pd.DataFrame(scores, copy=False).groupby(codes).sum().to_numpy()
            if (clusters := len(scores)) < 2:
                raise ValueError("groups must hold at least two clusters.")
            further = (n - 1) / spare if self.least_squares else 1
            scores = scores * np.sqrt(further * clusters / (clusters - 1))
        meat = np.linalg.qr(scores @ self.inverse_root, mode="r")
        return self.inverse_root @ np.transpose(meat), clusters

    def _room(self, kind: str, curvature: Array) -> Array:
        """Return one minus each row's leverage."""
        if curvature.ndim == 2:
            raise ValueError(f'{kind} is not defined for the multinomial. Use "HC1".')
        rows = self.x @ self.inverse_root
        room = 1 - self.outcome.weights * curvature * np.einsum("ij,ij->i", rows, rows)
        if (alone := room < 1e-10).any():
            raise ValueError(
                f"{kind} is undefined, because the model fits row "
                f"{listing(self.design.rows.index[alone])} exactly (its leverage is 1). Use "
                '"HC1", or leave the row out.'
            )
        return room
