"""The inference and the plots that PCA, CA, MCA and FAMD results all offer."""

from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar

import numpy as np
import pandas as pd

from statdr.base.checks import flag, generator, number, one_of, whole
from statdr.base.types import Seed
from statdr.ordination import drawing, ncomp
from statdr.ordination.bootstrap import Bootstrap, bootstrap
from statdr.ordination.components import Components
from statdr.ordination.row_sampling import RowSampling

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True, eq=False, repr=False)
class OrdinationResult(Components):
    """Components, with ways to choose how many, to resample them and to plot them."""

    _rules: ClassVar[tuple[str, ...]] = ("parallel", "variance", "elbow", "kaiser")

    def select_ncomp(
        self,
        method: str = "parallel",
        *,
        share: float = 0.9,
        level: float = 0.95,
        nsim: int = 100,
        seed: Seed = 0,
        progress: bool = True,
    ) -> int:
        """Choose the number of components.

        Components that the fit left out are computed if the answer depends on them.

        Parameters
        ----------
        method : str
            ``"parallel"``: those larger than in tables with no structure (Horn's analysis).
            ``"variance"``: the fewest that keep `share` of the total. ``"elbow"``: those before the
            bend in the scree plot. ``"kaiser"``: those larger than the average. For PCA only,
            ``"gavish-donoho"``: those above the optimal threshold for white noise; and ``"cv"``:
            as many as best predict hidden cells.
        share : float
            For ``"variance"``.
        level, nsim
            For ``"parallel"``: the quantile to beat, and the number of tables.
        seed : int or Generator
            For ``"parallel"`` and ``"cv"``.
        progress : bool
            Show a bar for long work.

        Returns
        -------
        int
            Zero if no component stands out.

        Examples
        --------
        >>> sd.prcomp(sd.data("mtcars"), scale=True).select_ncomp()
        2
        """
        method, sampling = one_of("method", method, self._rules), self._sampling()
        share, level = number("share", share, 0, 1), number("level", level, 0, 1, strict=True)
        nsim, rng, progress = whole("nsim", nsim, 10), generator(seed), flag("progress", progress)
        if method == "parallel":
            return ncomp.parallel(sampling, rng, nsim, level, progress)[0]
        if method == "variance":
            return ncomp.for_share(sampling, self._spectrum(), share)
        if method in ("elbow", "kaiser"):
            return ncomp.elbow(sampling) if method == "elbow" else ncomp.kaiser(sampling)
        assert isinstance(sampling, RowSampling)
        if method == "cv":
            return ncomp.cross_validated(sampling, rng)
        return ncomp.gavish_donoho(sampling)

    def bootstrap(
        self,
        nboot: int = 1000,
        *,
        ncomp: int | None = None,
        level: float = 0.95,
        seed: Seed = 0,
        progress: bool = True,
    ) -> Bootstrap:
        """Give intervals for the eigenvalues, their shares and the loadings.

        Rows (in CA, counts) are drawn with replacement, and each replicate's axes are matched to
        this fit's in order and sign.

        Parameters
        ----------
        nboot : int
            The number of replicates.
        ncomp : int, optional
            The number of components to follow; by default at most ten.
        level : float
            The intervals' coverage.
        seed : int or Generator
            For the draws.
        progress : bool
            Show a bar for long work.

        Returns
        -------
        Bootstrap

        Examples
        --------
        >>> result = sd.prcomp(sd.data("USArrests"), scale=True).bootstrap()
        >>> result.shares.loc["PC1", ["conf_low", "conf_high"]].round(1).tolist()
        [0.5, 0.7]
        """
        rank = self._ordination.rank
        if not rank:
            raise ValueError(f"This fit has no {self._measure} to resample.")
        count = min(rank, 10) if ncomp is None else whole("ncomp", ncomp, 1, rank)
        nboot, level = whole("nboot", nboot, 10), number("level", level, 0, 1, strict=True)
        return bootstrap(self, count, nboot, level, generator(seed), flag("progress", progress))

    def screeplot(
        self,
        kind: str = "variance",
        *,
        type: str | None = None,
        npcs: int | None = None,
        parallel: bool = False,
        ncomp: int | str | None = None,
        seed: Seed = 0,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Plot how much each component explains.

        Parameters
        ----------
        kind : {"variance", "pve", "cumulative"}
            Variances, as R draws; their shares of the total; or the running sum of those.
        type : {"barplot", "lines"}, optional
            By default, bars for variances and lines for shares or with `parallel`.
        npcs : int, optional
            How many components to show; by default ten, or enough to show the choice.
        parallel : bool
            Draw the band that chance gives in parallel analysis, and mark its choice.
        ncomp : int or str, optional
            Mark this number of components, or the choice of this method of `select_ncomp`.
        seed : int or Generator
            As in `select_ncomp`.
        ax : Axes, optional
            Where to draw.

        Returns
        -------
        Axes
        """
        variances, total = self._spectrum()
        band, chosen = None, None
        if flag("parallel", parallel):
            if one_of("kind", kind, drawing.SCREE_KINDS) == "cumulative":
                raise ValueError('Parallel analysis compares single components. Use kind="pve".')
            band, chosen = self._chance(seed)
        if isinstance(ncomp, str) and not (parallel and ncomp == "parallel"):
            chosen = self.select_ncomp(ncomp, seed=seed)
        elif not (ncomp is None or isinstance(ncomp, str)):
            chosen = whole("ncomp", ncomp, 0, len(variances))
        options: dict[str, Any] = {"kind": kind, "type": type, "npcs": npcs, "ax": ax}
        return drawing.screeplot(
            variances, total, measure=self._measure, band=band, chosen=chosen, **options
        )

    def scoreplot(
        self,
        choices: tuple[int, int] = (1, 2),
        *,
        color: Any = None,
        ellipse: bool | float = False,
        labels: bool | int | None = None,
        newdata: Any = None,
        ax: "Axes | None" = None,
    ) -> "Axes":
        """Plot the rows on two components, with equal scales.

        Parameters
        ----------
        choices : pair of int
            The components, counted from 1.
        color : array or column name, optional
            Groups, which get a legend, or numbers, which get a colour bar.
        ellipse : bool or float
            Draw each group's centre, and the normal ellipse that holds 95%, or this share, of it.
        labels : bool or int, optional
            Label all rows, none, or so many of the most extreme. By default all, if they are few.
        newdata : table, optional
            Supplementary rows, drawn as open diamonds.
        ax : Axes, optional
            Where to draw.

        Returns
        -------
        Axes
        """
        from statdr.plots.scores import draw_scores

        pair = drawing.plane(choices, len(self._ordination.axes))
        groups = self._colouring(color)
        return draw_scores(
            self._points(pair),
            color=groups,
            ellipse=drawing.ellipse_level(ellipse, groups),
            weights=self._ordination.weights,
            labels=labels,
            extra=None if newdata is None else self.predict(newdata).iloc[:, pair].dropna(),
            ax=ax,
        )

    def pairs(self, ncomp: int | None = None, *, color: Any = None, ax: Any = None) -> np.ndarray:
        """Plot the scores of each of the first components against each other.

        Parameters
        ----------
        ncomp : int, optional
            By default at most four.
        color : array or column name, optional
            As in `scoreplot`.
        ax : array of Axes, optional
            A square grid to draw on.

        Returns
        -------
        array of Axes
        """
        from statdr.plots.pairs import MOST_PANELS, draw_pairs

        kept = len(self._ordination.axes)
        drawing.plane((1, 2), kept)
        count = min(kept, 4) if ncomp is None else whole("ncomp", ncomp, 2, min(kept, MOST_PANELS))
        return draw_pairs(self._points(list(range(count))), color=self._colouring(color), ax=ax)

    def loadingplot(
        self, choices: Any = None, *, most: int = 25, ax: "Axes | None" = None
    ) -> "Axes":
        """Draw the loadings as bars.

        Parameters
        ----------
        choices : int or list of int, optional
            The components, counted from 1; by default the first two.
        most : int
            The most variables to show. Those with the largest loadings are chosen.
        ax : Axes, optional
            Where to draw.

        Returns
        -------
        Axes
        """
        axes = self._ordination
        loadings = axes.by_column(self._loadings(axes.found))
        return drawing.loadingplot(loadings, choices, most, ax)

    def _chance(self, seed: Seed) -> tuple[np.ndarray, int]:
        """Return the 5% and 95% quantiles of parallel analysis, as reported, and its choice."""
        sampling, total = self._sampling(), self._ordination.found.total
        chosen, null = ncomp.parallel(sampling, generator(seed), 100, 0.95, True)
        reported = [sampling.reported(values, total)[0] for values in null]
        band = np.quantile(reported, [0.05, 0.95], axis=0, method="higher")
        return band, chosen

    def _titles(self, chosen: list[int]) -> list[str]:
        variances, total = self._spectrum()
        return drawing.axis_titles(self._ordination.axes[chosen], variances[chosen] / total)

    def _points(self, chosen: list[int]) -> pd.DataFrame:
        """Return the fitted rows on some components, whose titles label the columns."""
        axes = self._ordination
        points = self._coordinates(axes.scores)[:, chosen]
        return pd.DataFrame(points, axes.present_rows.index, self._titles(chosen), copy=False)

    def _colouring(self, color: Any) -> pd.Series | None:
        return drawing.colouring(color, self._ordination.present_rows, self._table())
