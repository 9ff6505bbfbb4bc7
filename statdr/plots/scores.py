"""The rows on two components."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from statdr.base.types import Array
from statdr.plots.canvas import BLUE, INK, canvas, origin_lines, titles
from statdr.plots.ellipses import draw_ellipses
from statdr.plots.labels import Labeller
from statdr.plots.points import draw_points, to_label


def draw_scores(
    points: pd.DataFrame,
    *,
    color: pd.Series | None = None,
    ellipse: float | None = None,
    weights: Array | None = None,
    labels: bool | int | None = None,
    extra: pd.DataFrame | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw two columns of `points`, which name the axes, and `extra` points as open diamonds."""
    own, ax = ax is None, canvas(ax, box=True)
    xy = points.to_numpy()
    more = np.empty((0, 2)) if extra is None else extra.to_numpy()
    origin_lines(ax)
    shades = draw_points(ax, xy, color, BLUE, margin=0.02)
    centres = [] if ellipse is None else draw_ellipses(ax, xy, color, ellipse, weights)
    if len(more):
        size = float(np.clip(40 / len(more) ** 0.5, 1.5, 4.5))
        ax.plot(*more.T, "D", color=INK, mfc="none", mew=0.8, markersize=size, zorder=3)
    (left, bottom), (right, top) = ax.dataLim.get_points()
    pad = 0.08 * max(right - left, top - bottom) or 1.0
    lift = max(pad, (0.45 * (right - left) - (top - bottom)) / 2)
    widen = max(pad, (0.6 * (top - bottom) - (right - left)) / 2)
    ax.set(xlim=(left - widen, right + widen), ylim=(bottom - lift, top + lift), aspect="equal")
    if own and (figure := ax.get_figure(root=True)):
        sides = np.array([right - left + 2 * widen, top - bottom + 2 * lift])
        width, height = sides / max(sides / (6.0, 4.8))
        figure.set_size_inches(width + (0.9 if color is None else 2.1), height + 0.6)
    titles(ax, *points.columns)
    chosen = to_label(xy, points.index, labels)
    named = chosen[:0] if extra is None else to_label(more, extra.index, labels)
    if len(chosen) or len(named):
        labeller = Labeller(ax, np.vstack([xy, more, *centres]))
        if extra is not None:
            labeller.near(more[named], extra.index[named], INK)
        labeller.near(xy[chosen], points.index[chosen], [shades[i] for i in chosen])
    return ax
