"""What must hold for any table."""

import pickle

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st

import statdr as sd
from tests.everywhere.functions import FUNCTIONS, every, plain, table
from tests.support import assert_close, assert_close_up_to_sign

few = settings(max_examples=2, phases=[Phase.generate])
seeds = st.integers(0, 1000)
powers = st.floats(-9, 9).filter(lambda power: abs(power) > 1)


@every(without="random")
@few
@given(seed=seeds)
def test_the_order_of_rows_and_columns(f, seed):
    data, rng = table(seed), np.random.default_rng(seed)
    f.agree(f(data.iloc[rng.permutation(24), rng.permutation(5)]), f(data))


@every()
@few
@given(seed=seeds, power=powers)
def test_a_common_change_of_units(f, seed, power):
    f.agree(f(table(seed) * 10**power), f(table(seed)), 10**power)


@every("scaled")
@few
@given(seed=seeds, power=powers, column=st.sampled_from("abcd"))
def test_one_columns_units_in_a_scaled_fit(f, seed, power, column):
    data = table(seed)
    f.agree(f(data.assign(**{column: data[column] * 10**power})), f(data))


@pytest.mark.parametrize("f", [f for f in FUNCTIONS if f.rows], ids=lambda f: f.name)
@few
@given(seed=seeds)
def test_predicting_the_training_rows_gives_the_fit(f, seed):
    fit = f(table(seed))
    predicted = fit.predict(table(seed))
    assert predicted.index.equals(table().index)
    assert_close(predicted, f.rows(fit))


@every("weights")
@few
@given(seed=seeds)
def test_whole_weights_count_repeated_rows(f, seed):
    data, counts = table(seed), np.random.default_rng(seed).integers(0, 4, 24)
    counts[np.argsort(-data[["a", "b"]].to_numpy(), axis=0)[:6]] += 1  # The holes stay in place.
    f.agree(f(data, weights=counts), f(data.iloc[np.repeat(range(24), counts)]))


@every()
def test_pickling_changes_nothing(f):
    fit = plain(f)
    copy = pickle.loads(pickle.dumps(fit))
    f.agree(copy, fit)
    assert repr(copy) == repr(fit)
    if f.rows:
        assert_close(copy.predict(table(1)), fit.predict(table(1)), 0)


@every()
def test_inputs_are_untouched_and_later_changes_do_not_reach_the_result(f):
    data = table()
    fit = f(data)
    pd.testing.assert_frame_equal(data, table())
    data.iloc[:, :] = table(1).to_numpy()
    f.agree(fit, plain(f))


@every("table")
def test_an_array_is_untouched_and_not_kept(f):
    values = table().to_numpy().copy()
    fit = f.on_table(values)
    assert np.array_equal(values, table())
    values[:] = table(1)
    f.agree(fit, f.on_table(table()))


@given(seed=seeds, n=st.integers(4, 60), p=st.integers(3, 60))
@settings(max_examples=10)
def test_all_routes_to_principal_components_agree(seed, n, p):
    from scipy.sparse import csr_array

    values = np.random.default_rng(seed).normal(size=(n, p)) * 0.8 ** np.arange(p) + 3
    u, d, _ = np.linalg.svd(values - values.mean(axis=0), full_matrices=False)
    frame = pd.DataFrame(values)
    for scores in (
        sd.prcomp(values).scores.iloc[:, :2],
        sd.prcomp(values, rank=2).scores,
        sd.prcomp(csr_array(values), rank=2).scores,
        sd.cmdscale("~ .", frame).points,
        sd.cmdscale(sd.dist(values)).points,
        sd.pcr("y ~ .", frame.assign(y=values[:, 0]), ncomp=2).scores,
    ):
        assert_close_up_to_sign(scores, u[:, :2] * d[:2])


@pytest.mark.parametrize("fit", [sd.pcr, sd.plsr])
@given(seed=seeds, n=st.integers(12, 30), p=st.integers(3, 30), scale=st.booleans())
@settings(max_examples=5)
def test_fast_validation_equals_refitting(fit, seed, n, p, scale):
    rng = np.random.default_rng(seed)
    data = pd.DataFrame(rng.normal(size=(n, p + 1))).rename(columns={0: "y"})
    folds, options = np.array_split(rng.permutation(n), 3), {"ncomp": 2, "scale": scale}
    errors = [
        fit("y ~ .", data.drop(rows), **options).predict(data.loc[rows]) - data["y"][rows]
        for rows in folds
    ]
    expected = np.mean(pd.concat(errors) ** 2)
    assert_close(fit("y ~ .", data, validation="CV", segments=folds, **options).msep()[2], expected)
    assert_close(
        sd.cross_validate(fit, "y ~ .", data, folds=folds, **options).metrics["mse"], expected
    )
