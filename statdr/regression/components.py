"""The part of a result that describes its components."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from statdr.base.caching import cached_property
from statdr.base.checks import warn, whole
from statdr.base.types import Array
from statdr.design import Design
from statdr.numerics.moments import sample_size
from statdr.ordination import drawing
from statdr.ordination.biplot import HasBiplot, Plane
from statdr.ordination.signs import Signed
from statdr.regression.held_out import Validation
from statdr.regression.models import Models

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class RegressionComponents(Signed, HasBiplot):
    """The components of a regression: their loadings, scores, signs and plots."""

    ncomp: int
    _models: Models
    _validation: Validation | None

    @property
    def loadings(self) -> pd.DataFrame:
        """Predictors by components: the slopes of the centred, scaled predictors on the scores."""
        return self._by_predictor(self._models.loadings)

    @property
    def projection(self) -> pd.DataFrame:
        """What turns centred, scaled predictors into scores. For `pcr` it is the loadings."""
        return self._by_predictor(self._models.path.projection)

    @property
    def loading_weights(self) -> pd.DataFrame:
        """The orthonormal weight vectors. For `pcr` they are the loadings."""
        return self._by_predictor(self._weights(self.ncomp))

    @cached_property
    def scores(self) -> pd.DataFrame:
        """Rows by components."""
        scores = self._models.path.scores(self._design.matrix, slice(self.ncomp))
        return self._design.rows.label(scores, self._models.names(self.ncomp))

    @property
    def center(self) -> pd.Series:
        """The predictors' means."""
        return pd.Series(self._models.path.center, self._design.columns, name="center")

    @property
    def scale(self) -> pd.Series:
        """What each predictor was divided by."""
        return pd.Series(self._models.path.scale, self._design.columns, name="scale")

    @property
    def screened(self) -> pd.Index:
        """The predictors that carry weight: those that ``screen`` kept, less any constant."""
        return self._design.columns[self._models.path.used]

    @property
    def pve(self) -> pd.Series:
        """Each component's share of the variance of the predictors, after any screening."""
        models = self._models
        shares = models.explained[: models.sizes] / models.path.total
        return pd.Series(shares, models.names(models.sizes), name="pve")

    def vip(self, ncomp: int | None = None) -> pd.Series:
        """Give each predictor's importance in the projection (VIP).

        Parameters
        ----------
        ncomp : int, optional
            The size of the model.

        Returns
        -------
        Series
            The root mean of the predictor's squared weights, each component counting for the
            response's variance that it explains. The squares average 1.
        """
        path, size = self._models.path, self._size(ncomp)
        if not size:
            raise ValueError("VIP scores need a model with at least one component.")
        explained = path.squares[:size] * np.sum(path.slopes[:size] ** 2, axis=1)
        shares = self._weights(size) ** 2 @ explained / (explained.sum() or np.nan)
        return pd.Series(np.sqrt(shares * path.used.sum()), self._design.columns, name="vip")

    def scoreplot(
        self,
        choices: tuple[int, int] = (1, 2),
        *,
        color: Any = None,
        ellipse: bool | float = False,
        labels: bool | int | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Plot the rows on two components, as `PCA.scoreplot` does."""
        from statdr.plots.scores import draw_scores

        plane, groups = self._plane(choices), self._colouring(color)
        return draw_scores(
            plane.scores,
            color=groups,
            ellipse=drawing.ellipse_level(ellipse, groups),
            weights=plane.weights,
            labels=labels,
            ax=ax,
        )

    def loadingplot(
        self, choices: Any = None, *, most: int = 25, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the loadings as bars, as `PCA.loadingplot` does."""
        return drawing.loadingplot(self._directions()[self._models.path.used], choices, most, ax)

    def screeplot(
        self,
        kind: str = "variance",
        *,
        type: str | None = None,
        npcs: int | None = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Plot how much of the predictors each component explains, as `PCA.screeplot` does."""
        models = self._models
        variances, total = models.explained / models.divisor, models.path.total / models.divisor
        return drawing.screeplot(variances, float(total), kind=kind, type=type, npcs=npcs, ax=ax)

    @property
    def _design(self) -> Design:
        return self._models.problem.design

    @property
    def _response(self) -> Any:
        return self._design.recipe.required_response.label

    def _plane(self, choices: Any) -> Plane:
        models, path, design = self._models, self._models.path, self._design
        pair = drawing.plane(choices, len(path.squares))
        shares = models.explained[pair] / path.total
        titles = drawing.axis_titles(models.names(max(pair) + 1)[pair], shares)
        return Plane(
            pd.DataFrame(path.scores(design.matrix, pair), design.rows.index, titles),
            pd.DataFrame(models.loadings[:, pair][path.used], self.screened),
            np.sqrt(path.squares[pair] / models.divisor),
            sample_size(models.total.weight, models.total.count),
            design.weights,
        )

    def _colouring(self, color: Any) -> pd.Series | None:
        return drawing.colouring(color, self._design.rows, self._design)

    def _size(self, ncomp: int | None) -> int:
        """Check a user's size. One larger than the fit's own may have a fault that is news."""
        models = self._models
        size = self.ncomp if ncomp is None else whole("ncomp", ncomp, 0, models.sizes)
        if size > self.ncomp and models.complaint(size) and not models.complaint(self.ncomp):
            warn(f"With ncomp={size}: {models.complaint(size)}")
        return size

    def _directions(self) -> pd.DataFrame:
        loadings = self._models.loadings
        return self._by_predictor(loadings, loadings.shape[1])

    def _signed(self, signs: Array) -> Self:
        return replace(self, _models=replace(self._models, path=self._models.path.signed(signs)))

    def _weights(self, size: int) -> Array:
        projection = self._models.path.projection[:, :size]
        if not self._models.problem.partial:
            return projection
        basis, triangle = np.linalg.qr(projection)
        return basis * np.sign(np.diagonal(triangle))

    def _by_predictor(self, values: Array, count: int | None = None) -> pd.DataFrame:
        names = self._models.names(self.ncomp if count is None else count)
        return pd.DataFrame(values[:, : len(names)], self._design.columns, names)
