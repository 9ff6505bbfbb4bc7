import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from sklearn.model_selection import GroupKFold, KFold, RepeatedKFold, TimeSeriesSplit

from statdr.sampling.folds import grouped_folds, partitions, random_folds

RNG = np.random.default_rng


@given(st.integers(2, 200), st.integers(2, 12), st.integers(1, 4), st.integers(0, 99))
def test_random_folds_deal_rows_and_strata_evenly(n, k, classes, seed):
    strata = RNG(seed).integers(classes, size=n)
    folds = random_folds(n, k, RNG(seed), strata)
    assert folds.max() + 1 == min(n, k)
    assert np.ptp(np.bincount(folds)) <= 1
    for code in np.unique(strata):
        assert np.ptp(np.bincount(folds[strata == code], minlength=min(n, k))) <= 1


@given(st.integers(2, 40), st.integers(2, 12), st.integers(0, 99))
def test_grouped_folds_keep_groups_whole_and_leave_no_fold_empty(count, k, seed):
    rng = RNG(seed)
    groups = rng.permutation(np.repeat(np.arange(count) * 3, rng.integers(1, 9, count)))
    folds = grouped_folds(groups, k, rng, rng.integers(2, size=len(groups)))
    assert set(folds) == set(range(min(count, k)))
    assert all(len(set(folds[groups == g])) == 1 for g in set(groups))


@pytest.mark.parametrize("seed", range(5))
def test_grouped_folds_spread_a_rare_class(seed):
    groups = np.repeat(np.arange(100), 4)
    strata = (groups < 10).astype(int)
    folds = grouped_folds(groups, 5, RNG(seed), strata)
    assert np.bincount(folds, strata).tolist() == [8] * 5
    assert np.bincount(folds).tolist() == [80] * 5


def test_repeats_of_grouped_folds_differ():
    groups = np.repeat(np.arange(20), np.arange(1, 21))
    first, second = partitions(4, len(groups), repeats=2, rng=RNG(0), groups=groups)
    assert len(set(zip(first, second, strict=True))) > 4


def test_splitters():
    (folds,) = partitions(KFold(3), 6, rng=RNG(0))
    assert folds.tolist() == [0, 0, 1, 1, 2, 2]
    assert np.array_equal(partitions(KFold(3).split(range(6)), 6, rng=RNG(0)), [folds])
    assert len(partitions(RepeatedKFold(n_splits=3, n_repeats=4), 9, rng=RNG(0))) == 4
    groups = np.array([0, 1, 2, 0, 1, 2])
    (folds,) = partitions(GroupKFold(3), 6, rng=RNG(0), groups=groups)
    assert folds[:3].tolist() == folds[3:].tolist()


@pytest.mark.parametrize(
    ("segments", "message"),
    [
        ([[0, 1], [2, 3]], "leave out position 4"),
        ([[0, 1, 2], [3, 4, 6]], "position 6"),
        ([[0, 1, 2, 3, 4, 5]], "two folds"),
        (TimeSeriesSplit(2), "train on all the rows"),
    ],
)
def test_bad_folds(segments, message):
    with pytest.raises(ValueError, match=message):
        partitions(segments, 6, rng=RNG(0))


def test_given_folds_may_not_divide_a_group():
    with pytest.raises(ValueError, match="one group in different folds"):
        partitions([[0, 1, 2], [3, 4, 5]], 6, rng=RNG(0), groups=np.array([0, 0, 1, 1, 2, 2]))


def test_folds_as_a_label_for_each_row():
    assert partitions(list("babca"), 5, rng=RNG(0))[0].tolist() == [1, 0, 1, 2, 0]
    kept = np.array([0, 1, 4]), 5
    assert partitions(np.array([7, 3, 7, 9, 3]), 3, rng=RNG(0), kept=kept)[0].tolist() == [1, 0, 0]
