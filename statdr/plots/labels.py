"""Labels that keep clear of each other, of points and of arrows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.transforms import Bbox

from statdr.base.types import Array
from statdr.plots.canvas import LIGHT, literal


class Labeller:
    """Places labels on Axes whose limits, titles and legend are final.

    Parameters
    ----------
    ax : Axes
        The plot.
    points : array
        Positions that labels should not cover.
    """

    def __init__(self, ax: Axes, points: Array) -> None:
        self.ax = ax
        self.points = points if len(points) <= 600 else points[:0]
        self.lines: list[Array] = []
        self.boxes: list[Bbox] = []
        figure = ax.get_figure(root=True)
        assert figure is not None
        if engine := figure.get_layout_engine():  # Text sizes count only at the Axes' final size.
            engine.execute(figure)
        ax.apply_aspect()
        inches = min(ax.bbox.width, ax.bbox.height) / figure.dpi
        self.size = float(np.clip(1.45 * inches, 5.5, 8))

    def at_tips(self, tips: Array, labels: Sequence[Any], color: Any) -> None:
        """Label arrows from the origin at their tips, or nearby where that place is taken."""
        self.lines += [np.array([[0, 0], tip]) for tip in tips]
        size, crowded = self.size + 1, []
        on_screen = self.ax.transData.transform(tips) - self.ax.transData.transform((0, 0))
        shafts = self.ax.transData.transform(
            (np.linspace(0.2, 1, 30)[:, None, None] * tips).reshape(-1, 2)
        )
        for i in np.argsort(-np.hypot(*on_screen.T), kind="stable"):
            x, y = on_screen[i] / (np.hypot(*on_screen[i]) or 1)
            text = self.ax.annotate(
                str(labels[i]),
                tuple(tips[i]),
                xytext=(3 * x, 3 * y),
                textcoords="offset points",
                ha="left" if x > 0.5 else "right" if x < -0.5 else "center",
                va="bottom" if y > 0.5 else "top" if y < -0.5 else "center",
                color=color,
                fontsize=size,
                in_layout=False,
            )
            literal([text])
            box = text.get_window_extent()
            inside = self.ax.bbox.count_contains(box.corners()) == 4
            if inside and not box.padded(1).count_overlaps(self.boxes) + box.count_contains(shafts):
                self._reserve(box)
            else:
                text.remove()
                crowded.append(i)
        self.near(tips[crowded], [labels[i] for i in crowded], color, size=size, reach=0.3)

    def near(
        self,
        points: Array,
        labels: Sequence[Any],
        color: Any,
        *,
        size: float | None = None,
        reach: float = 0.14,
    ) -> None:
        """Label points, the first with first choice. A label that finds no room is left out.

        `color` is one colour, or a list with one for each label.
        """
        if not len(points):
            return
        import textalloc

        allocate: Any = textalloc.allocate  # Its annotations refuse its own defaults.
        *_, texts, _ = allocate(
            self.ax,
            points[:, 0],
            points[:, 1],
            [str(label).replace("$", r"\$") or " " for label in labels],
            x_scatter=self.points[:, 0] if len(self.points) else None,
            y_scatter=self.points[:, 1] if len(self.points) else None,
            x_lines=[line[:, 0] for line in self.lines] or None,
            y_lines=[line[:, 1] for line in self.lines] or None,
            textsize=size or self.size,
            textcolor=color,
            margin=0.003,
            min_distance=0.007,
            max_distance=reach,
            nbr_candidates=400,
            draw_lines=False,
            draw_all=False,
        )
        leaders: list[Any] = []
        for text, label, point in zip(texts, labels, points, strict=True):
            if text is None:
                continue
            text.set(text=str(label), in_layout=False, zorder=4)
            literal([text])
            box, start = text.get_window_extent(), self.ax.transData.transform(point)
            self._reserve(box)
            end = np.clip(start, box.min, box.max)
            if np.hypot(*(end - start)) > 0.018 * self.ax.bbox.width:
                leaders.append([point, self.ax.transData.inverted().transform(end), [np.nan] * 2])
        if leaders:
            line = np.concatenate(leaders).T
            self.ax.plot(*line, color=LIGHT, linewidth=0.6, zorder=1, scalex=False, scaley=False)

    def _reserve(self, box: Bbox) -> None:
        """Keep later labels off `box`. textalloc avoids lines, so give it the two diagonals."""
        self.boxes.append(box)
        (left, bottom), (right, top) = self.ax.transData.inverted().transform(box.get_points())
        self.lines += [
            np.array([[left, a], [right, b]]) for a in (bottom, top) for b in (bottom, top)
        ]
