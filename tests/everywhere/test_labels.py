"""Users' labels stay text in HTML, LaTeX, plots and legends."""

import inspect
import re

import matplotlib.pyplot as plt
import numpy as np
import pytest
from matplotlib.text import Text

import statdr as sd
from tests.everywhere.functions import every, table

SCRIPT, MATH = "<script>&", r"_$\zq$ 5%"  # Matplotlib cannot draw \zq as mathematics.


def marked():
    data = table().rename(columns={"c": SCRIPT, "d": MATH})
    return data.rename(index=lambda name: f"{MATH}{name}{SCRIPT}")


def fit_marked(f):
    classes = np.where(table()[["y", "a"]] > 20, SCRIPT, MATH)
    if f.name == "confusion":
        return sd.confusion(*classes.T)
    return sd.roc(classes[:, 0], table()["a"]) if f.name == "roc" else f(marked())


def assert_plain_text(figure):
    shown = [
        text for text in figure.findobj(Text) if "zq" in text.get_text() and text.get_visible()
    ]
    for text in shown:
        assert not text.get_parse_math() or "$" not in text.get_text().replace(r"\$", "")
    plt.close(figure)
    return shown


@every(without="frame")
def test_summaries(f):
    summary = fit_marked(f).summary()
    assert "<script" not in summary._repr_html_()
    latex = summary.to_latex()
    assert r"\zq" not in latex
    assert not re.search(r"5%|>&|(?<!\\)_\\?\$", latex)


@every(without="frame step")
def test_plots(f):
    fit = fit_marked(f)
    for name, method in inspect.getmembers(type(fit), inspect.isfunction):
        needs = [p for p in inspect.signature(method).parameters.values() if p.default is p.empty]
        if re.search("^[a-z]*plot$|circle", name) and len(needs) == 1:
            if name == "validationplot":
                fit = f(marked(), validation="CV")
            assert_plain_text(getattr(fit, name)().figure)


@pytest.mark.parametrize(
    "draw",
    [
        lambda data, color: sd.prcomp(data).biplot(color=color),
        lambda data, color: sd.prcomp(data).scoreplot(color=color),
        lambda data, color: sd.cmdscale("~ .", data).biplot(color=color),
        lambda data, color: sd.pairs(data.iloc[:, 3:], color=color),
    ],
)
def test_a_legend_keeps_a_level_that_begins_with_an_underscore(draw):
    figure = np.ravel(draw(marked(), np.resize([MATH + " group", "other"], 24)))[0].figure
    figure.canvas.draw()
    assert any("group" in text.get_text() for text in assert_plain_text(figure))
