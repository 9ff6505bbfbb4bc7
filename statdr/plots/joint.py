"""The joint map: two sets of labelled points on equal axes, and perhaps arrows."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from statdr.base.types import Array, Mask, Positions
from statdr.plots.biplot import draw_arrows, longest
from statdr.plots.canvas import BLUE, GREEN, GREY, INK, ORANGE, canvas, origin_lines, titles
from statdr.plots.labels import Labeller
from statdr.plots.points import MOST_LABELS, draw_points, to_label

PALE = "#7FB8D8"
EXTREMES = 20
"""How many points of a large set are labelled unasked."""


@dataclass(frozen=True, eq=False)
class Cloud:
    """A set of points with one or two coordinates. Those with NaN are not drawn.

    Attributes
    ----------
    points, labels : array, Index
        Their positions and names.
    hollow : array of bool, optional
        Which are supplementary.
    records : bool
        Whether they are mere observations, which are named unasked only if they are few.
    """

    points: Array
    labels: pd.Index
    hollow: Mask | None = None
    records: bool = False

    def to_label(self, labels: bool | int | None) -> Positions:
        """Choose the points to name, the most extreme first."""
        drawn = np.flatnonzero(np.isfinite(self.points).all(axis=1))
        if labels is None and not self.records:
            labels = True if len(drawn) <= MOST_LABELS else EXTREMES
        return drawn[to_label(self.points[drawn], self.labels, labels)]


def draw_joint(
    rows: Cloud | None,
    columns: Cloud | None,
    names: Sequence[str],
    *,
    arrows: Cloud | None = None,
    most_arrows: int = 20,
    color: pd.Series | None = None,
    labels: bool | int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw `rows` as dots, `columns` as triangles and `arrows` on axes of their own.

    `names` are the axes' titles. With only one, each set lies on a line.
    """
    flat = len(names) == 1
    if flat:
        rows, columns, arrows = _lined(rows, 1), _lined(columns, -1), _lined(arrows, 0)
    xy = np.vstack([cloud.points for cloud in (rows, columns) if cloud is not None])
    xy = xy[np.isfinite(xy).all(axis=1)]
    ax, low, high = _frame(ax, xy, flat=flat, legend=color is not None, arrows=arrows is not None)
    titles(ax, *names)
    sets: list[tuple[Cloud, list[Any]]] = []
    if columns is not None:
        ink = ORANGE if color is None else INK
        count = len(columns.points)
        style = {"ms": np.clip(70 / count**0.5, 2, 6), "alpha": np.clip(25 / count**0.5, 0.3, 1)}
        ax.plot(
            *_solid(columns).T, "^", color=ink, mew=0, zorder=3.5, rasterized=count > 5000, **style
        )
        sets.append((columns, [ink] * count))
        _draw_hollow(ax, *sets[-1], "^")
    if rows is not None:
        faint = rows.records and (columns or arrows) and not len(rows.to_label(labels))
        sets.append((rows, draw_points(ax, _solid(rows), color, PALE if faint else BLUE)))
        _draw_hollow(ax, *sets[-1], "o")
    if arrows is not None:
        ink = GREEN if color is None else GREY
        ratio = 1.3 * np.maximum(arrows.points / low, arrows.points / high).max() or 1.0
        shown = longest(arrows.points, most_arrows)
        draw_arrows(ax, arrows.points / ratio, shown, ink)
        scaled = (lambda x: x * ratio, lambda x: x / ratio)
        ax.secondary_xaxis("top", scaled).tick_params(colors=ink, labelsize="small")
        if not flat:
            ax.secondary_yaxis("right", scaled).tick_params(colors=ink, labelsize="small")
    named = [(cloud, shades, cloud.to_label(labels)) for cloud, shades in sets]
    # A label may cover nameless observations, so that it can stay beside its own point.
    marks = np.vstack([c.points[chosen] if c.records else c.points for c, _, chosen in named])
    earlier = len(ax.texts)
    labeller = Labeller(ax, marks[np.isfinite(marks).all(axis=1)])
    labeller.size = float(np.clip(1.3 * max(ax.bbox.size) / ax.figure.dpi, 5.5, 8))
    if arrows is not None:
        labeller.at_tips(arrows.points[shown] / ratio, arrows.labels[shown], ink)
    for cloud, shades, chosen in named:
        texts = [" ".join(map(str, x)) if isinstance(x, tuple) else x for x in cloud.labels[chosen]]
        size = labeller.size + (len(chosen) <= 25)
        labeller.near(
            cloud.points[chosen], texts, [shades[i] for i in chosen], size=size, reach=0.3
        )
    for text in ax.texts[earlier:]:
        text.set_bbox({"facecolor": "white", "alpha": 0.6, "linewidth": 0, "pad": 0.3})
    return ax


def _lined(cloud: Cloud | None, height: float) -> Cloud | None:
    if cloud is None:
        return None
    return replace(
        cloud, points=np.column_stack([cloud.points, np.full(len(cloud.points), height)])
    )


def _frame(
    ax: Axes | None, xy: Array, *, flat: bool, legend: bool, arrows: bool
) -> tuple[Axes, Array, Array]:
    """Return Axes that hold the points and the origin, and their lower and upper limits."""
    low, high = np.minimum(xy.min(axis=0), 0), np.maximum(xy.max(axis=0), 0)
    if flat:
        reach = max(-low[0], high[0]) or 1.0
        low, high = np.array([-1.2 * reach, -2.5]), np.array([1.2 * reach, 2.5])
    else:
        if arrows:
            low, high = np.minimum(low, -0.6 * high), np.maximum(high, -0.6 * low)
        longer = (high - low).max() or 1.0
        margin = np.maximum(np.array([0.7, 0.5]) * longer - (high - low), 0) / 2 + 0.1 * longer
        low, high = low - margin, high + margin
    shape = 0.45 if flat else (high - low)[1] / (high - low)[0]
    width, height = 6.2 * min(1, 1 / shape), 6.2 * min(1, shape)
    ax = canvas(ax, (width + 0.8 + 1.6 * legend, height + 0.6), box=True)
    ax.set(xlim=(low[0], high[0]), ylim=(low[1], high[1]))
    ax.set(yticks=[]) if flat else ax.set(aspect="equal")
    origin_lines(ax)
    return ax, low, high


def _solid(cloud: Cloud) -> Array:
    hollow = cloud.hollow
    return cloud.points if hollow is None else np.where(hollow[:, None], np.nan, cloud.points)


def _draw_hollow(ax: Axes, cloud: Cloud, shades: list[Any], marker: str) -> None:
    if cloud.hollow is not None and cloud.hollow.any():
        edges = [shades[i] for i in np.flatnonzero(cloud.hollow)]
        x, y = cloud.points[cloud.hollow].T
        ax.scatter(x, y, 24, marker=marker, facecolors="white", edgecolors=edges, zorder=3.6)
