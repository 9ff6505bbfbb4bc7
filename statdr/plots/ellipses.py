"""Normal ellipses round groups of points."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from statdr.base.types import Array
from statdr.plots.canvas import BLUE, colours


def outlines(
    points: Array, color: pd.Series | None, level: float, weights: Array | None = None
) -> dict[int, Array]:
    """Return, by group code, the curve that holds `level` of a normal fitted to the group.

    A group of fewer than three points has none.
    """
    codes = np.zeros(len(points), int) if color is None else color.cat.codes.to_numpy()
    angles = np.linspace(0, 2 * np.pi, 121)
    circle = np.sqrt(-2 * np.log1p(-level)) * np.column_stack([np.cos(angles), np.sin(angles)])
    curves = {}
    for code in np.flatnonzero(np.bincount(codes[codes >= 0]) >= 3).tolist():
        own = codes == code
        mass = None if weights is None else weights[own]
        values, vectors = np.linalg.eigh(np.cov(points[own].T, aweights=mass))
        centre = np.average(points[own], axis=0, weights=mass)
        curves[code] = centre + (circle * np.sqrt(np.maximum(values, 0))) @ vectors.T
    return curves


def draw_ellipses(
    ax: Axes, points: Array, color: pd.Series | None, level: float, weights: Array | None = None
) -> list[Array]:
    """Draw each group's ellipse and centre in `draw_points`' colours, and return the centres."""
    centres = []
    shades = [BLUE] if color is None else colours(len(color.cat.categories))
    for code, curve in outlines(points, color, level, weights).items():
        ax.fill(*curve.T, facecolor=shades[code], alpha=0.07, linewidth=0, zorder=0.5)
        ax.plot(*curve.T, color=shades[code], linewidth=1, zorder=3)
        centre = curve[:-1].mean(axis=0)
        centres.append(centre)
        ax.plot(*centre, "P", color=shades[code], markersize=9, mec="white", mew=0.8, zorder=3.5)
    return centres
