"""``dist``: every fast path against the definition, categories, and bad input."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import pdist, squareform

import statdr as sd
from tests.support import assert_close

POWERS = {"euclidean": 2, "manhattan": 1, "minkowski": 3.5}


def by_definition(x, power):
    differences = np.abs(x[:, None] - x) ** power
    return (np.nanmean(differences, axis=2) * x.shape[1]) ** (1 / power)


@given(st.integers(0, 999), st.sampled_from(list(POWERS)), st.booleans(), st.integers(-12, 12))
def test_each_pair_keeps_its_digits_in_far_tight_clusters(seed, method, gaps, exponent):
    rng = np.random.default_rng(seed)
    x = rng.standard_normal((rng.choice([9, 270]), 3))
    x = (x + 1e9 * rng.integers(2, size=(len(x), 1))) * 10.0**exponent
    x[5] = x[2]
    x[:, 1:][(rng.random((len(x), 2)) < 0.2) & gaps] = np.nan
    ours = sd.dist(x, method=method, p=3.5 if method == "minkowski" else 2)
    np.testing.assert_allclose(ours, by_definition(x, POWERS[method]), rtol=1e-11)


def test_a_high_power_neither_overflows_nor_underflows():
    x = sd.data("USArrests")
    for unit in (1e-12, 1e12):
        ours = sd.dist(x * unit, method="minkowski", p=40) / unit
        assert_close(ours, squareform(pdist(x, "minkowski", p=40)))


@pytest.mark.parametrize(
    "method",
    [
        *("braycurtis", "correlation", "cosine", "jensenshannon", "mahalanobis", "seuclidean"),
        *("sqeuclidean", "cityblock", "chebyshev", "hamming", "jaccard", "dice", "yule"),
    ],
)
def test_scipy_metrics_across_blocks(method):
    x = np.random.default_rng(0).poisson(2, (300, 12)).astype(float)
    x[:, 0], x[:, 1] = x[:, 0] + 1, x[:, 1] * (x[:, 2] > 2)
    theirs = pdist(x != 0 if method in ("jaccard", "dice", "yule") else x, method)
    assert_close(sd.dist(x, method=method), squareform(theirs), 1e-11)


@pytest.mark.parametrize("method", ["euclidean", "manhattan", "hamming", "gower", "maximum"])
def test_a_mismatch_of_categories_counts_one(method):
    votes = pd.DataFrame({"a": ["y", "n", "away", "y"], "b": ["y", "y", "n", None]})
    mismatches = np.array([[0, 1, 2, 0], [1, 0, 2, 2], [2, 2, 0, 2], [0, 2, 2, 0]])
    expected = {"euclidean": mismatches**0.5, "manhattan": mismatches, "maximum": mismatches > 0}
    assert_close(sd.dist(votes, method=method), expected.get(method, mismatches / 2))


def test_a_unanimous_yes_is_present():
    votes = pd.DataFrame({"a": list("yyyy"), "b": list("ynyn")})
    assert sd.dist(votes, method="binary").iloc[0, 1] == 0.5


def test_categories_among_numbers_need_a_choice():
    iris = sd.data("iris")
    with pytest.raises(TypeError, match=r"'Species'.*gower.*factor\(Species\)"):
        sd.dist(iris)
    d = sd.dist("~ Sepal.Length + factor(Species)", iris)
    assert d.iloc[0, 50] == pytest.approx(np.hypot(7.0 - 5.1, 1))


def test_nullable_dtypes_subset_and_repeated_labels():
    x = sd.data("orange").set_axis(np.arange(12) // 2)
    d = sd.dist(x.convert_dtypes(), subset=[0, 1, 2, 3])
    assert d.index.tolist() == d.columns.tolist() == [0, 0, 1, 1]
    assert_close(d, by_definition(x.to_numpy()[:4], 2))


def test_gower_ignores_a_column_that_varies_by_rounding():
    x = pd.DataFrame({"a": [0.0, 1, 2], "b": [0.3, 0.1 + 0.2, 0.3]})
    assert sd.dist(x, method="gower").iloc[0].tolist() == [0, 0.25, 0.5]


@pytest.mark.parametrize(
    ("table", "options", "message"),
    [
        (sd.data("orange"), {"method": "cosine"}, "needs complete rows.*imputePCA"),
        (sd.data("mtcars"), {"method": "euclidian"}, "Did you mean 'euclidean'"),
        (sd.data("mtcars"), {"p": 3}, "minkowski"),
        (-sd.data("mtcars"), {"method": "braycurtis"}, "'mpg'.*negative"),
        (sd.data("mtcars").assign(k=0.1), {"method": "seuclidean"}, "'k' is constant"),
        (sd.data("mtcars").eval("k = wt + hp"), {"method": "mahalanobis"}, "collinear"),
        (sd.data("mtcars").assign(k=np.inf), {}, "'k' has an infinite"),
        (np.zeros((1_000_000, 1)), {}, "8,000 GB"),
    ],
)
def test_bad_input(table, options, message):
    with pytest.raises(ValueError, match=message):
        sd.dist(table, **options)
