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
