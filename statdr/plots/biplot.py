"""The biplot: rows as points, and variables as arrows on a second pair of axes."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from statdr.base.types import Array
from statdr.plots.canvas import BLUE, GREY, INK, ORANGE, canvas, largest, origin_lines, titles
from statdr.plots.ellipses import draw_ellipses, outlines
from statdr.plots.labels import Labeller
from statdr.plots.points import draw_points, to_label


def draw_biplot(
    points: pd.DataFrame,
    arrows: pd.DataFrame,
    *,
    color: pd.Series | None = None,
    labels: bool | int | None = None,
    most_arrows: int = 20,
    ellipse: float | None = None,
    weights: Array | None = None,
    ax: Axes | None = None,
) -> Axes:
    """Draw two columns of `points` and of `arrows`. The points' columns name the axes.

    Both axes have one scale, as in R. The arrows are read on the top and right axes. Only the
    longest are drawn and named; the other variables are faint dots where their tips would be.
    """
    ax = canvas(ax, (6.8 if color is None else 8.5, 6.6), box=True)
    xy, tips = points.to_numpy(), arrows.to_numpy()
    drawn = [xy, *(outlines(xy, color, ellipse, weights).values() if ellipse else ())]
    low, high = min(0, *map(np.min, drawn)), max(0, *map(np.max, drawn))
    reach = max(-low, high) or 1.0
    low, high = min(low, -0.6 * reach), max(high, 0.6 * reach)
    ratio = 1.12 * max(tips.min(initial=0) / low, tips.max(initial=0) / high) or 1.0
    limits = low - 0.09 * (high - low), high + 0.09 * (high - low)
    ax.set(xlim=limits, ylim=limits, aspect="equal")
    origin_lines(ax)
    shades = draw_points(ax, xy, color, BLUE)
    ink = ORANGE if color is None else INK
    if ellipse:
        draw_ellipses(ax, xy, color, ellipse, weights)
    shown = longest(tips, most_arrows)
    draw_arrows(ax, tips / ratio, shown, ink)
    titles(ax, *points.columns)
    scaled = (lambda x: x * ratio, lambda x: x / ratio)
    for twin in (ax.secondary_xaxis("top", scaled), ax.secondary_yaxis("right", scaled)):
        twin.tick_params(colors=ink, labelsize="small")
    labeller = Labeller(ax, xy)
    labeller.at_tips(tips[shown] / ratio, arrows.index[shown], ink)
    chosen = to_label(xy, points.index, labels)
    labeller.near(xy[chosen], points.index[chosen], [shades[i] for i in chosen])
    return ax


def longest(tips: Array, most: int) -> np.ndarray:
    """Return the positions of the `most` longest arrows."""
    return largest(np.hypot(*tips.T), most)


def draw_arrows(ax: Axes, tips: Array, shown: np.ndarray, color: str) -> None:
    """Draw arrows from the origin to the `shown` tips, and dots at the others."""
    if len(shown):
        zero = np.zeros(len(shown))
        style: dict[str, Any] = {
            "width": 0.0028,
            "headwidth": 5,
            "headlength": 7,
            "headaxislength": 6,
            "zorder": 3,
        }
        ax.quiver(
            zero, zero, *tips[shown].T, angles="xy", scale_units="xy", scale=1, color=color, **style
        )
    if len(shown) < len(tips):
        rest = np.delete(tips, shown, axis=0)
        alpha = float(np.clip(8 / len(rest) ** 0.5, 0.08, 0.6))
        ax.plot(
            *rest.T,
            ".",
            color=color,
            alpha=alpha,
            ms=3,
            mew=0,
            zorder=1,
            rasterized=len(rest) > 5000,
        )
        note = f"Arrows: the {len(shown)} longest of {len(tips):,} variables"
        ax.text(0.01, 0.01, note, transform=ax.transAxes, fontsize="x-small", color=GREY)
