"""Clouds of points, coloured by group or by value."""

from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.cm import ScalarMappable

from statdr.base.checks import whole
from statdr.base.types import Array, Positions
from statdr.plots.canvas import BLUE, GREY, LIGHT, MARKERS, PALETTE, colours, legend, literal

MOST_LABELS = 60
MOST_GROUPS = 30
MOST_SHADED = 20_000


def draw_points(
    ax: Axes,
    points: Array,
    color: pd.Series | None = None,
    plain: Any = BLUE,
    *,
    key: bool = True,
    margin: float = 0.1,
    shrink: float = 1.0,
) -> list:
    """Draw `points`, and return the colour of each one's label.

    With `key`, a categorical `color` gets a legend and a numeric one a colour bar, which stand
    `margin` of the plot's width to its right. `shrink` scales the dots.
    """
    n = len(points)
    size = shrink * float(np.clip(60 / n**0.5, 1.2, 3.6))
    style: dict[str, Any] = {"alpha": float(np.clip(30 / n**0.5, 0.2, 0.9)), "rasterized": n > 5000}
    if color is not None and not isinstance(color.dtype, pd.CategoricalDtype):
        some = np.linspace(0, n - 1, min(n, MOST_SHADED)).astype(int)
        if n > MOST_SHADED:  # Shading is slow, so the other points lie beneath in grey.
            ax.plot(*points.T, "o", color=LIGHT, markersize=size, mew=0, zorder=0.9, **style)
        values = color.to_numpy(dtype=float)[some]
        style |= {"cmap": mpl.colormaps["viridis"].with_extremes(bad=LIGHT), "plotnonfinite": True}
        dots = ax.scatter(points[some, 0], points[some, 1], size**2, values, linewidths=0, **style)
        if key:
            strip = ax.inset_axes((1.04 + margin, 0.2, 0.03, 0.6))
            bar = ax.figure.colorbar(ScalarMappable(dots.norm, dots.cmap), cax=strip)
            name = "" if color.name is None else str(color.name)
            literal([bar.ax.set_title(name, fontsize="small", loc="left")])
        return [GREY] * n
    style |= {"linestyle": "none", "markersize": size, "markeredgewidth": 0, "zorder": 2}
    if color is None:
        ax.plot(*points.T, marker="o", color=plain, **style)
        return [plain] * n
    levels, codes = list(color.cat.categories), color.cat.codes.to_numpy()
    if len(levels) > MOST_GROUPS:
        raise ValueError(f"color has {len(levels):,} groups; a legend can show {MOST_GROUPS}.")
    shades = [*colours(len(levels)), LIGHT]
    handles, names = [], []
    for code, level in [*enumerate(levels), (-1, "missing")]:
        chosen = codes == code
        if chosen.any():
            marker = MARKERS[code % len(MARKERS)] if len(levels) > len(PALETTE) // 2 else "o"
            options: dict[str, Any] = style | {"markersize": size * (1 if marker == "o" else 1.2)}
            options["zorder"] = 3 - chosen.mean()  # Rare groups go on top.
            handles += ax.plot(*points[chosen].T, marker=marker, color=shades[code], **options)
            names.append(level)
    if key:
        title = None if color.name is None else str(color.name)
        place = {"loc": "center left", "bbox_to_anchor": (1 + margin, 0.5), "borderaxespad": 0}
        legend(ax, handles, names, title=title, markerscale=5 / size, handletextpad=0.1, **place)
        ax.set_anchor("E")  # Otherwise equal axes hide from the layout how much room it needs.
        box = ax.get_legend()
        for handle in box.legend_handles if box else ():
            handle.set_alpha(1) if handle else None
    return [shades[code] for code in codes.tolist()]


def to_label(points: Array, index: pd.Index, labels: bool | int | None) -> Positions:
    """Choose the points to label, those farthest from the centre first.

    By default that is all of a few named rows; `labels` may ask for all, none or a number.
    """
    if labels is None:
        labels = len(points) <= (25 if index.dtype.kind == "i" else MOST_LABELS)
    count = len(points) * labels if isinstance(labels, bool) else whole("labels", labels, 0)
    if not count:
        return np.empty(0, dtype=int)
    distances = np.sum(
        ((points - points.mean(axis=0)) / (points.std(axis=0) + 1e-300)) ** 2, axis=1
    )
    return np.argsort(-distances, kind="stable")[: min(count, 500)]
