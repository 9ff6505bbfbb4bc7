import tracemalloc

import numpy as np
import pandas as pd
import pytest
from scipy import sparse

import statdr as sd
from tests.support import assert_close


def counts(n, p, density=0.05):
    x = sparse.random_array((n, p), density=density, rng=0, format="csr")
    x.data = np.ceil(5 * x.data)
    return sparse.csr_array(x * (1 + 9 / np.arange(1, p + 1) ** 0.5))


@pytest.mark.parametrize("shape", [(900, 450), (450, 900), (200, 20)])
@pytest.mark.parametrize("kind", [sparse.csr_array, sparse.csc_matrix, sparse.coo_array])
def test_equals_the_dense_fit(shape, kind):
    x = counts(*shape)
    for scale in (False, True):
        fit, dense = sd.prcomp(kind(x), rank=3, scale=scale), sd.prcomp(x.toarray(), scale=scale)
        assert_close(fit.pve, dense.pve.iloc[:3])
        assert_close(fit.scores, dense.scores.iloc[:, :3])
        assert_close(fit.predict(kind(x[:5])), dense.scores.iloc[:5, :3])


def test_sparse_columns_beside_dense_ones_in_a_formula():
    data = pd.DataFrame.sparse.from_spmatrix(counts(300, 6), columns=list("abcdef")).fillna(0)
    data.insert(2, "g", np.arange(300) % 3)
    data["h"] = pd.arrays.SparseArray([np.nan, 1, *[0] * 298], fill_value=0)
    dense = pd.DataFrame({name: np.asarray(column) for name, column in data.items()})
    formula, options = "~ . - e + log(a + 1) + b:factor(g)", {"subset": np.arange(300) != 7}
    fit, expected = sd.prcomp(formula, data, **options), sd.prcomp(formula, dense, **options)
    pd.testing.assert_frame_equal(fit.loadings.iloc[:, :4], expected.loadings.iloc[:, :4])
    pd.testing.assert_frame_equal(
        fit.predict(data).iloc[:, :4], expected.predict(dense).iloc[:, :4]
    )


@pytest.mark.parametrize("dominant", [1, 1e5])
def test_the_table_is_never_dense(dominant):
    x = counts(20_000, 5000, 0.002) * np.r_[dominant, np.ones(4999)]
    tracemalloc.start()
    fit = sd.prcomp(x, rank=3)
    scores = fit.scores
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 5000 * 8 / 10
    assert_close(scores.std() / fit.sdev, np.ones(3))


@pytest.mark.parametrize("options", [{}, {"scale": True, "weights": np.arange(300) % 3 + 1}])
def test_pcr_equals_the_dense_fit(options):
    x = counts(300, 400)
    y = x @ np.linspace(1, 0, 400) + np.random.default_rng(0).standard_normal(300)
    data = pd.DataFrame.sparse.from_spmatrix(x).fillna(0).assign(y=y)
    options = options | {"ncomp": 3, "validation": "CV", "segments": 3}
    fit = sd.pcr("y ~ .", data, **options)
    dense = sd.pcr("y ~ .", pd.DataFrame(x.toarray()).assign(y=y), **options)
    assert_close(fit.coef_table(), dense.coef_table())
    assert_close(fit.msep("adjCV"), dense.msep("adjCV"))
    assert_close(fit.predict(data), dense.fitted)
    assert_close(fit.model.tvalues, dense.model.tvalues)
    assert "jackknife" in str(fit.summary())
    both = sd.pcr("`400` ~ .", sparse.hstack([x, y[:, None]]), **options)
    assert_close(both.predict(x), dense.fitted)


def test_pcr_never_holds_the_dense_table():
    x = counts(20_000, 5000, 0.002)
    tracemalloc.start()
    fit = sd.pcr("`0` ~ .", x, ncomp=2)
    fitted = fit.fitted
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 20_000 * 5000 * 8 / 10
    assert_close(fitted.mean(), x[:, [0]].mean())


@pytest.mark.parametrize("family", ["gaussian", "binomial"])
def test_a_few_components_of_many_dense_columns(family):
    rng = np.random.default_rng(0)
    x = (rng.standard_normal((420, 6)) * [9, 7, 5, 4, 3, 2]) @ rng.standard_normal((6, 450))
    data = pd.DataFrame(x + rng.standard_normal(x.shape)).assign(y=x[:, 0] > rng.normal(0, 30, 420))
    options = {"validation": "CV", "segments": 3, "family": family}
    formula = "y ~ . - `1` + scale(`1`)"
    few, every = (sd.pcr(formula, data, ncomp=ncomp, **options) for ncomp in (2, 20))
    assert_close(few.coef_table(), every.coef_table(2), 1e-7)
    assert_close(few.msep(), every.msep()[:3])


@pytest.mark.parametrize("form", [sparse.csc_matrix, lambda x: x.toarray()])
def test_a_matrix_beside_its_response(form):
    x, y = counts(60, 8, 0.5), np.random.default_rng(0).standard_normal(60)
    fit = sd.pcr("y ~ X + g", {"X": form(x), "g": ["a", "b"] * 30, "y": y}, ncomp=3)
    dense = sd.pcr("y ~ .", pd.DataFrame(x.toarray()).assign(g=["a", "b"] * 30, y=y), ncomp=3)
    assert fit.coef().index[[1, -1]].tolist() == ["X[0]", "g[T.b]"]
    assert_close(fit.coef_table(), dense.coef_table())
    assert_close(fit.predict({"X": form(x[:2]), "g": ["a", "b"]}), dense.fitted[:2])
    with pytest.raises(ValueError, match="equally many rows"):
        sd.pcr("y ~ X", {"X": form(x), "y": y[1:]})


def test_a_dense_column_with_a_large_offset_among_sparse_ones():
    x, offset = counts(200, 30, 0.2), 1e9 + np.random.default_rng(0).standard_normal(200)
    fit = sd.prcomp(pd.DataFrame.sparse.from_spmatrix(x).fillna(0).assign(t=offset), rank=2)
    dense = sd.prcomp(pd.DataFrame(x.toarray()).assign(t=offset - 1e9), rank=2)
    assert_close(fit.cos2("rows"), dense.cos2("rows"), 1e-6)


def test_pcr_of_few_sparse_columns_is_least_squares():
    x, y = counts(200, 6, 0.3), np.random.default_rng(0).standard_normal(200)
    expected = np.linalg.lstsq(np.column_stack([np.ones(200), x.toarray()]), y)[0]
    assert_close(sd.pcr("y ~ X", {"y": y, "X": x}).coef(), expected)
