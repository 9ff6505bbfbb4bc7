import pickle

import dask
import dask.array as da
import dask.dataframe as dd
import numpy as np
import pandas as pd
import pytest

import statdr as sd
from tests.large.tables import partitioned, trips
from tests.support import assert_close


@pytest.mark.parametrize(
    "formula",
    [
        "~ . - zone - w - use",
        "~ (a + b + factor(zone))^2 + I(c > 0)",
        "~ poly(a, 3) + scale(b) + bs(c, knots = c(0, 1)) + center(y) + factor(k)",
    ],
)
@pytest.mark.parametrize("options", [{}, {"weights": "w", "subset": "use", "na_action": "exclude"}])
def test_equals_the_in_memory_fit(formula, options):
    data = trips()
    whole = sd.prcomp(formula, data, rank=4, **options)
    fit = pickle.loads(pickle.dumps(sd.prcomp(formula, partitioned(data), rank=4, **options)))
    assert_close(fit.sdev, whole.sdev)
    pd.testing.assert_frame_equal(fit.loadings, whole.loadings, atol=1e-9)
    assert str(fit.summary()) == str(whole.summary())
    assert dask.is_dask_collection(fit.scores)
    pd.testing.assert_frame_equal(fit.scores.compute(), whole.scores, atol=1e-8)
    new = data[data.zone != "rare"]
    pd.testing.assert_frame_equal(
        fit.predict(partitioned(new)).compute(), whole.predict(new), atol=1e-8
    )


def test_arrays():
    x = np.random.default_rng(0).standard_normal((5000, 30)) + 1e6
    x[:, 1] = x[:, 0] + 1e-6 * x[:, 2] ** 0.5
    lazy = da.from_array(x, chunks=((1, 3000, 0, 1999), (10, 20)))
    fit, whole = sd.princomp(lazy, cor=True), sd.princomp(x, cor=True)
    assert_close(fit.sdev, whole.sdev, 1e-12)
    assert_close(fit.scores.compute().iloc[:, :5], whole.scores.iloc[:, :5])
    assert_close(whole.predict(lazy).compute().iloc[:, :5], whole.scores.iloc[:, :5])


@pytest.mark.parametrize("term", ["bs(a, df = 5)", "I(a - median(a))"])
def test_a_term_that_cannot_be_learnt_in_passes_is_refused_by_name(term):
    with pytest.raises(ValueError, match="partition by partition") as caught:
        sd.prcomp(f"~ b + {term}", partitioned(trips()))
    assert term in str(caught.value)


def test_guards_reach_every_partition():
    data = trips().drop(columns="zone")
    with pytest.raises(ValueError, match="missing values in column 'b'"):
        sd.prcomp(partitioned(data))
    data.iloc[-1, 0] = np.inf
    with pytest.raises(ValueError, match="'a' has an infinite value"):
        sd.prcomp("~ .", partitioned(data))


def test_prediction_reads_nothing_until_asked():
    def unreadable():
        raise OSError

    data = trips()[["a", "c"]]
    lazy = dd.from_delayed([dask.delayed(unreadable)()], meta=data[:0])
    assert sd.prcomp(data).predict(lazy).columns.tolist() == ["PC1", "PC2"]
