"""Plots of scaling: a configuration of points on equal axes, and the Shepard diagram."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.legend import Legend

from statdr.base.types import Array
from statdr.plots.canvas import GREY, INK, ORANGE, canvas, legend, titles
from statdr.plots.labels import Labeller
from statdr.plots.points import draw_points, to_label

MOST_PAIRS = 100_000
MOST_JOINS = 2000


def draw_configuration(
    points: pd.DataFrame,
    *,
    targets: Array | None = None,
    lines: dict[str, Array] | None = None,
    color: pd.Series | None = None,
    labels: bool | int | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw two columns of `points`, some joined to `targets`, or with named `lines` through."""
    xy = points.to_numpy()
    everything = np.vstack([xy, *([] if targets is None else [targets]), *(lines or {}).values()])
    low, high = everything.min(axis=0), everything.max(axis=0)
    reach = (high - low).max()
    half = np.maximum(high - low, 0.4 * reach) / 2 + 0.09 * reach
    width, height = 6.2 * half / half.max() + 0.7
    ax = canvas(ax, (width + (0 if color is None else 1.3), height), box=True)
    (left, bottom), (right, top) = (low + high) / 2 - half, (low + high) / 2 + half
    ax.set(xlim=(left, right), ylim=(bottom, top), aspect="equal")
    shades = draw_points(ax, xy, color)
    if key := ax.get_legend():  # There is no second pair of axes for it to clear.
        key.set_bbox_to_anchor((1.02, 0.5))
    if targets is not None:
        step = -(-len(targets) // MOST_JOINS)
        ends = np.stack([xy[: len(targets)], targets], axis=1)[::step]
        ax.add_collection(LineCollection(list(ends), colors=GREY, linewidths=0.6), autolim=False)
        rings = ax.plot(*ends[:, 1].T, "o", ms=4, mfc="none", mec=GREY, mew=0.7, zorder=1)
        _key(ax, rings, ["target" + f" (one in {step:,} drawn)" * (step > 1)])
    if lines:
        draw_lines(ax, lines)
    titles(ax, *points.columns)
    chosen = to_label(xy, points.index, labels)
    labeller = Labeller(ax, xy if targets is None else np.vstack([xy, targets]))
    labeller.near(xy[chosen], points.index[chosen], [shades[i] for i in chosen], size=8)
    return ax


def draw_lines(ax: Axes, lines: dict[str, Array]) -> Axes:
    """Draw a solid line and a dashed one, and name them."""
    styles = (("-", INK, 1.8), ("--", GREY, 1.1))
    handles = [
        ax.plot(*line.T, style, color=ink, lw=width, zorder=3.5, scalex=False, scaley=False)[0]
        for line, (style, ink, width) in zip(lines.values(), styles, strict=True)
    ]
    _key(ax, handles, list(lines))
    return ax


def draw_level(ax: Axes, level: float, name: str) -> None:
    """Draw a named horizontal line."""
    legend(ax, [ax.axhline(level, color=ORANGE, linestyle="--", linewidth=1)], [name])


def draw_shepard(
    given: Array, distances: Array, fitted: Array, *, line: str, title: str, ax: Axes | None = None
) -> Axes:
    """Draw `distances` against the rising dissimilarities `given`, and the `fitted` line."""
    ax = canvas(ax, (5.6, 4.8))
    step = -(-len(given) // MOST_PAIRS)
    draw_points(ax, np.column_stack([given[::step], distances[::step]]))
    ends = np.unique(np.linspace(0, len(given) - 1, min(len(given), 5000)).astype(int))
    handles = ax.plot(given[ends], fitted[ends], color=ORANGE, linewidth=1.4, zorder=3)
    sample = f" (one pair in {step:,} drawn)" if step > 1 else ""
    titles(ax, "Dissimilarity", "Distance on the map", title + sample)
    legend(ax, handles, [line], loc="upper left")
    return ax


def _key(ax: Axes, handles: list, names: list[str]) -> None:
    """Add a legend inside the Axes, beside the one that colours may already have."""
    if ax.get_legend() is None:
        legend(ax, handles, names, loc="best")
    else:
        ax.add_artist(Legend(ax, handles, names, loc="best", frameon=False, fontsize="small"))
