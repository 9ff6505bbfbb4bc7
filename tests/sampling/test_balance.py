import numpy as np
from hypothesis import given
from hypothesis import strategies as st
from scipy.spatial.distance import cdist

from statdr.sampling.balance import cluster_sample, oversample, smote_pairs, undersample

RNG = np.random.default_rng
SIZES = st.lists(st.integers(1, 60), min_size=2, max_size=4)


def sample(sizes, seed):
    classes = RNG(seed).permutation(np.repeat(np.arange(len(sizes)), sizes))
    return RNG(seed).standard_normal((len(classes), 3)), classes


@given(SIZES, st.integers(0, 99))
def test_shrinking_keeps_distinct_rows(sizes, seed):
    points, classes = sample(sizes, seed)
    for rows in (
        undersample(classes, RNG(seed)),
        cluster_sample(points, classes, RNG(seed)),
        cluster_sample(np.sign(points), classes, RNG(seed)),
    ):
        assert len(set(rows)) == len(rows)
        assert np.bincount(classes[rows]).tolist() == [min(sizes)] * len(sizes)


@given(SIZES, st.integers(0, 99))
def test_oversampling_keeps_every_row(sizes, seed):
    classes = sample(sizes, seed)[1]
    rows = oversample(classes, RNG(seed))
    assert set(rows) == set(range(len(classes)))
    assert np.bincount(classes[rows]).tolist() == [max(sizes)] * len(sizes)


@given(SIZES, st.integers(0, 99))
def test_smote_pairs_a_row_with_one_of_its_nearest(sizes, seed):
    points, classes = sample(sizes, seed)
    starts, ends, _ = smote_pairs(points + 1e6, classes, 5, RNG(seed))
    assert len(starts) == max(sizes) * len(sizes) - sum(sizes)
    distances = cdist(points, points) + 1e9 * (classes[:, None] != classes)
    for start, end in zip(starts, ends, strict=True):
        near = np.argsort(distances[start])[: min(6, sizes[classes[start]])]
        assert end in (near[1:] if len(near) > 1 else near)


def test_a_tree_finds_the_pairs_that_a_full_search_does():
    points, classes = sample([1500, 900], 0)
    flat = np.pad(points, ((0, 0), (0, 20)))  # Too many columns for a tree.
    found, searched = (smote_pairs(x, classes, 5, RNG(0))[1] for x in (points, flat))
    assert np.array_equal(found, searched)
    kept, searched = (cluster_sample(x, classes, RNG(0)) for x in (points, flat))
    assert np.array_equal(kept, searched)


def test_clusters_cover_the_class_better_than_random_rows():
    points, classes = sample([2000, 40], 0)

    def gap(rows):
        kept = rows[classes[rows] == 0]
        return np.mean(cdist(points[classes == 0], points[kept]).min(axis=1) ** 2)

    assert gap(cluster_sample(points, classes, RNG(0))) < 0.75 * gap(undersample(classes, RNG(0)))
