"""Plots of a classifier: its confusion table, and its rates as the threshold moves."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from statdr.base.types import Array
from statdr.plots.canvas import GREY, LIGHT, PALETTE, canvas, legend, literal, titles

_CURVE = "statdr-curve"


def draw_confusion(table: pd.DataFrame, *, ax: Axes | None = None) -> Axes:
    """Draw counts, each shaded by its share of its row. Past 20 classes only shades are shown."""
    size = len(table)
    side = min(7.5, 2.8 + 0.4 * size)
    ax = canvas(ax, (side + 0.3, side), box=True)
    counts = table.to_numpy()
    shares = counts / np.maximum(counts.sum(axis=1, keepdims=True), 1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1)
    if size <= 20:
        for (i, j), count in np.ndenumerate(counts):
            text = f"{count:,}" + (f"\n{shares[i, j]:.1%}" if size <= 6 else "")
            color = "white" if shares[i, j] > 0.55 else "black" if count else LIGHT
            ax.text(j, i, text, ha="center", va="center", color=color, fontsize="small")
    ticks = np.arange(0, size, -(-size // 40))
    names = [str(label) for label in table.index[ticks]]
    crowded = sum(map(len, names)) > 8 * side
    ax.set_xticks(ticks, names, rotation=45 * crowded, ha="right" if crowded else "center")
    ax.set_yticks(ticks, names)
    literal([*ax.get_xticklabels(), *ax.get_yticklabels()])
    ax.tick_params(length=0)
    titles(ax, "Predicted class", "Actual class")
    return ax


def draw_roc(curve: pd.DataFrame, name: str, *, ax: Axes | None = None) -> Axes:
    """Draw sensitivity against the false positive rate, over the diagonal of chance."""
    ax = _unit_square(ax, 1 - curve["specificity"], curve["sensitivity"], name, "lower right")
    ax.plot([0, 1], [0, 1], ":", color=LIGHT, linewidth=1, zorder=0)
    titles(ax, "False positive rate (1 - specificity)", "True positive rate (sensitivity)")
    return ax


def draw_precision(
    curve: pd.DataFrame, name: str, chance: float, *, ax: Axes | None = None
) -> Axes:
    """Draw precision against recall as the steps whose area is the average precision."""
    steps = {"drawstyle": "steps-post"}
    ax = _unit_square(ax, curve["sensitivity"], curve["precision"].ffill(), name, "best", **steps)
    ax.axhline(chance, linestyle=":", color=LIGHT, linewidth=1, zorder=0)
    titles(ax, "Recall (sensitivity)", "Precision")
    return ax


def draw_thresholds(
    scores: Array, values: pd.DataFrame, best: float, name: str, *, ax: Axes | None = None
) -> Axes:
    """Draw each column of `values`, which holds up to each of the `scores`, and mark the `best`."""
    ax = canvas(ax)
    lines = [
        ax.plot(scores, column.to_numpy(), color=color, linewidth=1.3, drawstyle="steps-pre")[0]
        for (_, column), color in zip(values.items(), PALETTE, strict=False)
    ]
    mark = ax.axvline(np.clip(best, scores[0], scores[-1]), color=GREY, linestyle=":", linewidth=1)
    if len(lines) == 1:
        legend(ax, [mark], [name], loc="lower right")
    else:
        above = {"loc": "lower center", "bbox_to_anchor": (0.5, 1), "columnspacing": 1}
        legend(ax, [*lines, mark], [*values.columns, name], ncols=5, handlelength=1.2, **above)
    titles(ax, "Threshold", values.columns[0] if len(lines) == 1 else "Rate")
    return ax


def _unit_square(
    ax: Axes | None, x: pd.Series, y: pd.Series, name: str, corner: str, **style: Any
) -> Axes:
    """Add a curve in the next colour, and name it in the legend beside the earlier ones."""
    ax = canvas(ax, (4.6, 4.6), box=True)
    lines = [line for line in ax.lines if line.get_gid() == _CURVE]
    style |= {"color": PALETTE[len(lines) % len(PALETTE)], "gid": _CURVE, "label": name}
    lines += ax.plot(x.to_numpy(), y.to_numpy(), linewidth=1.5, **style)
    ax.set(xlim=(-0.02, 1.02), ylim=(-0.02, 1.02), aspect="equal")
    legend(ax, lines, [line.get_label() for line in lines], loc=corner)
    return ax
