"""The values behind the ISL figures, and the claims in their captions. Each script is run."""

import runpy
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pytest
from pytest import approx

import statdr as sd
from tests.support import assert_close

VIGNETTES = Path(__file__).parents[1] / "vignettes"
OWN_DATA = ["12.1 (10.1)", "12.3 (10.4)", "12.4 (10.3)", "12.5", "12.6", "6.20"]
OWN_DATA += ["12.17 (10.15)", "12.18 (10.16)"]
LOOK_ALIKES = ["12.2 (10.2)", *(f"6.{k}" for k in (14, 15, 16, 17, 18, 19, 21, 22, 23, 24))]


@cache
def script(name):
    (path,) = VIGNETTES.glob(f"plot_isl_?_{name}.py")
    return SimpleNamespace(**runpy.run_path(str(path)))


def test_every_figure_is_there_and_says_whose_data_it_shows():
    lines = [
        x for path in VIGNETTES.glob("plot_isl_*") for x in path.read_text("utf-8").split("\n")
    ]
    expected = [f"# Figure {number}, the book's data" for number in OWN_DATA]
    expected += [f"# Figure {number}, a look-alike" for number in LOOK_ALIKES]
    assert sorted(line for line in lines if line.startswith("# Figure ")) == sorted(expected)


def test_12_1_has_the_books_loadings_and_scores():
    fit = script("components").scaled
    table = [[0.5358995, 0.5831836, 0.2781909, 0.5434321]]
    table += [[-0.4181809, -0.1879856, 0.8728062, 0.1673186]]
    assert fit.loadings[["PC1", "PC2"]].T.to_numpy() == approx(np.array(table), abs=5e-8)
    points = fit.scores.loc[["Alabama", "California"], ["PC1", "PC2"]]
    assert points.round(2).to_numpy().tolist() == [[0.98, -1.12], [2.50, 1.53]]


def test_12_2_no_other_plane_is_closer():
    found = script("components")
    centred = (found.cloud - found.cloud.mean()).to_numpy()
    normals = np.random.default_rng(0).normal(size=(3, 2000))
    others = np.sum((centred @ normals) ** 2, axis=0) / np.sum(normals**2, axis=0)
    ours = np.sum((found.cloud - found.feet).to_numpy() ** 2)
    assert ours < others.min() < 1.1 * ours


def test_12_3_shares_of_variance():
    fit = script("components").scaled
    assert fit.sdev.tolist() == approx([1.5748783, 0.9948694, 0.5971291, 0.4164494], abs=5e-8)
    assert fit.pve.round(3).tolist()[:2] == [0.620, 0.247]


def test_12_4_unscaled_components_are_single_variables():
    loadings = script("components").unscaled.loadings
    assert loadings.loc["Assault", "PC1"] > 0.99
    assert loadings.loc["UrbanPop", "PC2"] > 0.97


def test_12_5_recovers_the_labs_cells():
    lab = script("completion").lab
    assert lab["true"].corr(lab["imputed"]) == approx(0.6535, abs=5e-5)


def test_12_6_the_first_component_survives():
    found = script("completion")
    assert np.mean(found.correlations) == approx(0.638, abs=3 * 0.117 / 100**0.5)
    assert found.scores.mean().corr(found.full.scores["PC1"]) > 0.999
    assert_close(found.loadings.mean(), found.full.loadings["PC1"], 0.03)


def test_12_17_lines_of_one_type_lie_together():
    scores = script("components").genes.scores.iloc[:, :3]
    within = scores - scores.groupby(level=0).transform("mean")
    assert np.sum(within.to_numpy() ** 2) < 0.4 * np.sum(scores.to_numpy() ** 2)


def test_12_18_variances_of_nci60():
    fit = script("components").genes
    assert fit.sdev.tolist()[:3] == approx([27.85347, 21.48136, 19.82046], abs=5e-6)
    assert fit.pve.iloc[:7].sum() == approx(0.38534, abs=5e-6)


def test_6_14_to_6_17_directions_and_scores():
    found = script("directions")
    assert found.pc.loadings["PC1"].tolist() == approx([0.839, 0.544], abs=0.02)
    assert_close(
        np.hypot(*(found.some[["pop", "ad"]] - found.feet).T.to_numpy()), found.turned["PC2"].abs()
    )
    correlations = found.pc.correlations().abs()
    assert correlations["PC1"].min() > 0.95
    assert correlations["PC2"].max() < 0.3


@pytest.mark.parametrize("name", ["dense", "sparse"])
def test_6_18_bias_falls_and_variance_rises(name):
    curves = getattr(script("regression"), name)
    assert curves["Variance"].is_monotonic_increasing
    assert curves.loc[45, "Squared bias"] < 0.05 * curves.loc[1, "Squared bias"]
    assert 25 < curves["Test MSE"].idxmin() < 45


def test_6_19_pcr_wins_with_five_components():
    found = script("regression")
    best = {name: curves["Test MSE"].min() for name, curves in found.least.items()}
    assert found.five["Test MSE"].idxmin() == 5
    assert best["PCR"] < min(best["Ridge"], best["Lasso"]) < 1.5 * best["PCR"]
    assert found.five["Test MSE"].iloc[-1] == approx(found.ridge["Test MSE"].iloc[-1], rel=0.02)


def test_6_20_credit_needs_ten_components():
    fit = script("regression").credit
    assert fit.select_ncomp() == 10
    assert fit.coef(standardized=True).abs().nlargest(4).index.tolist() == [
        "Limit",
        "Income",
        "Rating",
        "Student[T.Yes]",
    ]
    each = sd.pcr("Balance ~ .", sd.data("Credit"), scale=True, validation="LOO").msep().loc[9:]
    assert each.round().tolist() == [70801, 10098, 10073]
    assert fit.msep().loc[9:].tolist() == approx(each.tolist(), rel=0.03)


def test_6_21_pls_follows_the_covariances():
    found = script("directions")
    pls, pc = found.pls.loading_weights.iloc[:, 0], found.pc.loadings["PC1"]
    covariances = found.cities.cov()["sales"][["pop", "ad"]]
    assert_close(pls, covariances / np.linalg.norm(covariances))
    assert pls["pop"] > pc["pop"]


def test_6_22_and_6_23_a_perfect_fit_predicts_worst():
    found = script("high_dimensions")
    assert found.lines[20].r_squared < 0.9
    assert found.lines[2].r_squared == approx(1)
    assert found.measures["R²"].is_monotonic_increasing
    assert found.measures.loc[19].tolist()[:2] == approx([1, 0])
    assert found.measures["Test MSE"].idxmax() == 19


def test_6_24_the_lasso_fails_among_many_predictors():
    medians = {p: errors.median() for p, errors in script("high_dimensions").lasso.items()}
    assert medians[20].idxmin() == 20
    assert medians[20].min() < medians[50].min() < 0.5 * medians[2000].min()
