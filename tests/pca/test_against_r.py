import numpy as np
import pandas as pd
import pytest

import statdr as sd
from tests.support import assert_close, assert_close_up_to_sign, oracle

CALLS = {
    "plain": (sd.prcomp, {}),
    "scaled": (sd.prcomp, {"scale": True}),
    "uncentred": (sd.prcomp, {"center": False, "scale": True}),
    "cov": (sd.princomp, {}),
    "cor": (sd.princomp, {"cor": True}),
}


@pytest.mark.parametrize("name", oracle("pca"))
def test_real_tables(name):
    data, recorded = sd.data(name), oracle("pca")[name]
    for call, (function, options) in CALLS.items():
        if not (expected := recorded[call]):
            continue
        fit = function(recorded["formula"], data, **options)
        assert_close(fit.sdev, expected["sdev"])
        same = assert_close if function is sd.princomp else assert_close_up_to_sign
        same(fit.loadings.iloc[:10, :12], expected["loadings"])
        same(fit.scores.iloc[:10, :12], expected["scores"])
        assert (fit.loadings.iloc[0, :12] > 0).all()


def test_isl_table_12_1():
    fit = sd.prcomp("~ .", sd.data("USArrests"), scale=True).flip(2)
    np.testing.assert_allclose(fit.sdev, [1.5748783, 0.9948694, 0.5971291, 0.4164494], atol=5e-8)
    table = [
        [0.5358995, 0.5831836, 0.2781909, 0.5434321],
        [-0.4181809, -0.1879856, 0.8728062, 0.1673186],
    ]
    np.testing.assert_allclose(fit.rotation.T[:2], table, atol=5e-8)
    states = fit.x.loc[["Alabama", "California"], ["PC1", "PC2"]]
    assert states.round(2).to_numpy().tolist() == [[0.98, -1.12], [2.50, 1.53]]


def test_align_reproduces_a_printed_table():
    fit = sd.princomp("~ .", sd.data("USArrests"), cor=True)
    printed = [-0.53590, 0.41818, -0.34123, 0.64923]
    aligned = fit.align(pd.DataFrame([printed], index=["Murder"]))
    assert aligned.loadings.iloc[0].round(5).tolist() == printed
    assert_close(aligned.scores, fit.scores * [-1, 1, -1, 1])
    assert_close(aligned.align(fit).loadings, fit.loadings)
    assert_close(fit.flip().flip(1, 3).scores, fit.scores * [1, -1, 1, -1])


def test_heart_and_nci60_values():
    heart = sd.prcomp("~ Age + RestBP + Chol + MaxHR", sd.data("Heart"))
    np.testing.assert_allclose(
        heart.pve, [0.74831735, 0.15023974, 0.0852975, 0.01614541], atol=5e-9
    )
    first = [0.03839966, 0.05046168, 0.99798051, -0.0037393]
    np.testing.assert_allclose(heart.loadings["PC1"], first, atol=5e-9)
    nci = sd.prcomp(sd.data("NCI60"), scale=True, rank=7)
    assert nci.sdev.iloc[:3].round(5).tolist() == [27.85347, 21.48136, 19.82046]
    assert round(nci.pve.sum(), 5) == 0.38534


def test_summary_has_rs_layout():
    arrests = sd.data("USArrests")
    assert str(sd.prcomp(arrests, scale=True, rank=2).summary()).splitlines() == [
        "Importance of first k=2 (out of 4) components:",
        "                          PC1    PC2",
        "Standard deviation     1.5749 0.9949",
        "Proportion of Variance 0.6201 0.2474",
        "Cumulative Proportion  0.6201 0.8675",
        "",
        "Centred, scaled; divisor n - 1. 50 rows; 0 dropped for missing values.",
    ]
    text = str(sd.princomp(arrests, cor=True).summary(loadings=True))
    assert "Standard deviation     1.5748783 0.9948694 0.5971291 0.41644938" in text
    assert "Rape      0.543 -0.167 -0.818\n" in text
