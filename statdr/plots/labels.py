"""Labels that keep clear of each other, of points and of arrows."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.text import Annotation, Text

from statdr.base.types import Array
from statdr.plots.canvas import literal

_ANGLES = np.radians(np.arange(0, 360, 22.5))
_WAYS = np.column_stack([np.cos(_ANGLES), np.sin(_ANGLES)])
_BESIDE = 2.6
"""The gap, in points, of a label that needs no leader line."""
_HALO = {"boxstyle": "round,pad=0.12", "facecolor": "white", "edgecolor": "none", "alpha": 0.8}


class Labeller:
    """Places labels on Axes whose limits, titles and legend are final.

    Each label takes the cheapest free place on rings round its point. A place costs more if it is
    far, covers a point or a line, or is as near to another point as to its own. A label that is
    not right beside its point is tied to it by a line. All lengths here are in printer's points.

    Parameters
    ----------
    ax : Axes
        The plot.
    points : array
        Positions that labels should not cover.
    """

    def __init__(self, ax: Axes, points: Array) -> None:
        self.ax = ax
        figure = ax.get_figure(root=True)
        assert figure is not None
        if engine := figure.get_layout_engine():  # Text sizes count only at the Axes' final size.
            engine.execute(figure)
        ax.apply_aspect()
        self._unit = figure.dpi / 72
        self._frame = ax.bbox.get_points() / self._unit
        self._side = float(np.min(self._frame[1] - self._frame[0]))
        self.size = float(np.clip(self._side / 42, 5.5, 8))
        self._crowded = len(points) > 600
        self._dots = self._place(points[:0] if self._crowded else points)
        self._marks = np.empty((0, 2))
        self._boxes = np.empty((0, 2, 2))

    def avoid(self, tips: Array) -> None:
        """Keep labels off the arrows from the origin to `tips`."""
        for tip in self._place(tips):
            self._trace(self._place(np.zeros((1, 2)))[0], tip)
        self._dots = np.vstack([self._dots, self._place(tips)])

    def at_tips(self, tips: Array, labels: Sequence[Any], color: Any) -> None:
        """Label arrows from the origin at their tips, or nearby where that place is taken."""
        self.avoid(tips)
        shafts = self._place(tips) - self._place(np.zeros((1, 2)))
        lengths = np.hypot(*shafts.T)
        for i in np.argsort(-lengths, kind="stable"):
            text = self._text(labels[i], tips[i], color, self.size + 1, halo=True)
            self._settle(text, 0.3, shafts[i] / (lengths[i] or 1), 4)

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

        `color` is one colour, or a list with one for each label. `reach` is the farthest that a
        label may go, as a share of the plot's side.
        """
        for i, (point, label) in enumerate(zip(points, labels, strict=True)):
            ink = color[i] if isinstance(color, list) else color
            text = self._text(label, point, ink, size or self.size, halo=self._crowded)
            self._settle(text, reach, np.array([0.6, 0.8]), 0.2)

    def _place(self, points: Array) -> Array:
        return self.ax.transData.transform(points).reshape(-1, 2) / self._unit

    def _trace(self, start: Array, end: Array) -> None:
        """Keep later labels off a line."""
        steps = int(np.hypot(*(end - start)) / 3) + 2
        self._marks = np.vstack([self._marks, np.linspace(start, end, steps)])

    def _text(self, label: Any, point: Array, color: Any, size: float, halo: bool) -> Annotation:
        style: dict[str, Any] = {"ha": "center", "va": "center", "in_layout": False, "zorder": 4}
        style |= {"color": color, "fontsize": size, "bbox": _HALO if halo else None}
        text = self.ax.annotate(
            str(label), tuple(point), (0, 0), textcoords="offset points", **style
        )
        literal([text])
        return text

    def _settle(self, text: Annotation, reach: float, liked: Array, liking: float) -> None:
        """Move a label to its best place, which lies the `liked` way if all else is equal."""
        point = self._place(np.array([text.xy]))[0]
        half = np.array(Text.get_window_extent(text).size) / self._unit / 2 + 0.4
        rings = np.append(_BESIDE, np.geomspace(8, max(reach * self._side, 16), 6))
        gaps, ways = rings.repeat(len(_WAYS)), np.tile(_WAYS, (len(rings), 1))
        ends = point + ways * gaps[:, None]
        centres = ends + half * np.clip(1.5 * ways, -1, 1)
        apart = np.abs(centres[:, None] - self._boxes[:, 0]) >= half + self._boxes[:, 1] + [1.5, 0]
        inside = (centres - half >= self._frame[0]) & (centres + half <= self._frame[1])
        free = np.flatnonzero(apart.any(axis=2).all(axis=1) & inside.all(axis=1))
        if not len(free):
            text.remove()
            return
        gaps, ways, ends, centres = gaps[free], ways[free], ends[free], centres[free]

        def distances(others: Array) -> Array:
            others = others[np.all(np.abs(others - point) < gaps[-1] + 2 * half + 8, axis=1)]
            across = np.maximum(np.abs(centres[:, :1] - others[:, 0]) - half[0], 0)
            return np.hypot(across, np.maximum(np.abs(centres[:, 1:] - others[:, 1]) - half[1], 0))

        dots = distances(self._dots[np.hypot(*(self._dots - point).T) > 1e-6])
        led = gaps > _BESIDE
        cost = gaps / 5 + liking * (1 - ways @ liked) + 8 * np.sqrt(np.sum(dots < 1.8, axis=1))
        cost += np.where(led, 1, 5) * np.any(dots < _BESIDE + 3.5, axis=1)
        cost += 7 * np.any(distances(self._marks) < 1, axis=1)
        leaders = point + np.linspace(0.15, 1, 6)[:, None, None] * (ends - point)
        nearby = self._boxes[
            np.all(np.abs(self._boxes[:, 0] - point) < gaps[-1] + self._boxes[:, 1], axis=1)
        ]
        crossed = np.abs(leaders[:, :, None] - nearby[:, 0]) < nearby[:, 1]
        cost += 9 * (led & crossed.all(axis=3).any(axis=(0, 2)))

        best = np.argmin(cost)
        text.xyann = tuple(centres[best] - point)
        self._boxes = np.concatenate([self._boxes, [[centres[best], half]]])
        if led[best]:
            self._trace(point, ends[best])
            line = self.ax.transData.inverted().transform(
                np.array([point, ends[best]]) * self._unit
            )
            style: dict[str, Any] = {"scalex": False, "scaley": False, "alpha": 0.6, "zorder": 3}
            self.ax.plot(*line.T, color=text.get_color(), linewidth=0.5, **style)
