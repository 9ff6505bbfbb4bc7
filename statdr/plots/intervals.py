"""Estimates with their intervals."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from statdr.plots.canvas import BLUE, GREY, abridged, canvas, literal, titles


def draw_intervals(
    table: pd.DataFrame, *, xlabel: str, null: float = 0.0, most: int = 40, ax: Axes | None = None
) -> Axes:
    """Draw ``estimate``, ``conf_low`` and ``conf_high`` for each row, or for the `most` largest."""
    table, title = abridged(table, (table["estimate"] - null).abs().to_numpy(), most)
    ax = canvas(ax, (6.0, 1.4 + 0.22 * len(table)))
    y = np.arange(len(table))
    ax.axvline(null, color=GREY, linewidth=0.7, linestyle=":")
    ax.hlines(y, table["conf_low"], table["conf_high"], color=BLUE, linewidth=1.3)
    ax.plot(table["estimate"].to_numpy(), y, "o", color=BLUE, markersize=4.5)
    ax.set_yticks(y, [str(label) for label in table.index], fontsize="small")
    literal(ax.get_yticklabels())
    ax.set_ylim(len(table) - 0.4, -0.6)
    titles(ax, xlabel, title=title)
    return ax
