"""What all ordinations offer reaches these results, with their own inertias and points."""

import numpy as np
import pytest

import statdr as sd
from tests.support import assert_close

FITS = {
    "ca": lambda: sd.ca(sd.data("housetasks"), suprow="Dinner"),
    "mca": lambda: sd.mca("~ A + B + C + D", sd.data("wg93"), nd=3),
    "Burt": lambda: sd.mca("~ A + B + C + D", sd.data("wg93"), method="Burt"),
    "famd": lambda: sd.famd(sd.data("iris")),
}


@pytest.mark.parametrize("name", FITS)
def test_tidy_tables(name):
    fit = FITS[name]()
    assert_close(fit.tidy("eigenvalues")["eigenvalue"], fit.eig)
    assert_close(fit.glance()["total_inertia"], [fit.total_inertia])
    assert_close(fit.augment().filter(like=".fitted"), fit.scores)
    assert fit.select_ncomp(nsim=20) >= 1
    assert len(repr(fit).splitlines()) < 20


@pytest.mark.parametrize("method", ["Burt", "adjusted"])
def test_resamples_are_rescaled_as_the_fit_is(method):
    survey = sd.data("wg93")
    fit, plain = sd.mca(survey, method=method), sd.mca(survey, method="indicator")
    values, total = fit._sampling().reported(plain.eig.to_numpy(), plain.total_inertia)
    assert_close(values[: len(fit.eig)] / total, fit.pve)


def test_colours_follow_the_rows_past_supplementary_ones():
    fit, groups = FITS["ca"](), np.array(["a", "a", "b", *["c"] * 10])
    for ax, levels in ((fit.biplot(color=groups), "abc"), (fit.scoreplot(color=groups), "ac")):
        assert [text.get_text() for text in ax.get_legend().texts] == list(levels)
