"""Partitions of the rows into folds.

A partition is an integer array that gives each row's fold, counting from 0.
"""

import numbers
from typing import Any

import numpy as np

from statdr.base.checks import whole
from statdr.base.types import Positions

MAX_REPEATS = 100_000


def random_folds(
    n: int, folds: int, rng: np.random.Generator, strata: Positions | None = None
) -> Positions:
    """Deal `n` rows into folds of equal size, each stratum evenly. Few rows give fewer folds."""
    folds = min(folds, n)
    dealt = np.resize(np.arange(folds, dtype=np.min_scalar_type(-folds)), n)
    order = rng.permutation(n)
    if strata is not None:
        order = order[np.argsort(strata[order], kind="stable")]
    partition = np.empty_like(dealt)
    partition[order] = dealt
    return partition


def grouped_folds(
    groups: Positions, folds: int, rng: np.random.Generator, strata: Positions | None = None
) -> Positions:
    """Deal whole groups into folds, keeping each stratum as even as the groups allow.

    Large groups go first, each to the fold that has least of the strata that it holds.
    """
    groups = np.unique(groups, return_inverse=True)[1]
    strata = np.zeros_like(groups) if strata is None else np.unique(strata, return_inverse=True)[1]
    shares = np.zeros((groups.max() + 1, strata.max() + 1))
    np.add.at(shares, (groups, strata), 1)
    shares /= shares.sum(axis=0)
    # The jitter makes repeats differ even where no two groups are of one size.
    order = np.argsort(-shares.sum(axis=1) * rng.uniform(1, 2, len(shares)))
    loads = np.zeros((min(folds, len(shares)), shares.shape[1]))
    dealt = np.empty(len(shares), dtype=np.intp)
    dealt[order[: len(loads)]] = np.arange(len(loads))
    loads += shares[order[: len(loads)]]
    for group in order[len(loads) :]:
        dealt[group] = fold = (loads @ shares[group]).argmin()
        loads[fold] += shares[group]
    return dealt[groups]


def partitions(
    segments: Any,
    n: int,
    *,
    repeats: int = 1,
    rng: np.random.Generator,
    strata: Positions | None = None,
    groups: Positions | None = None,
    kept: tuple[Positions, int] | None = None,
    name: str = "segments",
) -> list[Positions]:
    """Return the partitions that a user asked for.

    Parameters
    ----------
    segments : int, list of arrays, or splitter
        A number of random folds; the positions held out in each fold; each row's fold; or an
        object with scikit-learn's ``split``, or the pairs that it yields. Given folds must hold
        out every row once, or once in each repeat.
    n : int
        The rows to be fitted.
    repeats : int
        How many random partitions to draw.
    rng : Generator
        The source of randomness.
    strata : array of int, optional
        Classes to spread evenly.
    groups : array of int, optional
        Rows of one group share a fold. Given folds that divide a group are refused.
    kept : (array, int), optional
        Where those rows lie in the user's table, and its length. Given positions may then count
        the rows of either.
    name : str
        The argument's name, for messages.
    """
    repeats = whole("repeats", repeats, 1, MAX_REPEATS)
    if isinstance(segments, numbers.Number | str):
        folds = whole(name, segments, 2)
        if groups is not None:
            return [grouped_folds(groups, folds, rng, strata) for _ in range(repeats)]
        return [random_folds(n, folds, rng, strata) for _ in range(repeats)]
    if repeats != 1:
        raise ValueError(f"repeats needs random folds: give {name} as a count.")
    if hasattr(segments, "split"):
        y = np.zeros(n) if strata is None else strata
        segments = segments.split(np.empty((n, 0)), y, *([] if groups is None else [groups]))
    segments = list(segments) if np.iterable(segments) else []
    if len(segments) in (n, kept and kept[1]) and all(map(np.isscalar, segments)):
        _, codes = np.unique(segments, return_inverse=True)  # Each row's fold, as a label.
        codes = codes if kept is None or len(codes) == n else codes[kept[0]]
        segments = [np.flatnonzero(codes == code) for code in np.unique(codes)]
    elif segments and all(map(_is_pair, segments)):
        sizes = (n,) if kept is None else (n, kept[1])
        if any(len(train) + len(test) not in sizes for train, test in segments):
            raise ValueError(f"{name} must train on all the rows that it does not hold out.")
        segments = [test for _, test in segments]
    held = [np.asarray(fold) for fold in segments]
    if not held or any(fold.ndim != 1 or fold.dtype.kind not in "iu" for fold in held):
        raise TypeError(
            f"{name} must be a count, a list of arrays of row positions, or a splitter."
        )
    if kept is not None and kept[1] != n and max(fold.max(initial=0) for fold in held) >= n:
        found = [partition[kept[0]] for partition in _given(held, kept[1], name, kept[0])]
    else:
        found = _given(held, n, name, np.arange(n))
    found = [np.unique(partition, return_inverse=True)[1] for partition in found]
    if any(partition.max() == 0 for partition in found):
        raise ValueError(f"{name} must make at least two folds.")
    if groups is not None:
        _, first, member = np.unique(groups, return_index=True, return_inverse=True)
        if any(np.any(partition != partition[first[member]]) for partition in found):
            raise ValueError(
                f"{name} puts rows of one group in different folds. Give {name} as a count, or "
                "use a splitter that keeps groups whole."
            )
    return found


def _is_pair(fold: Any) -> bool:
    return isinstance(fold, tuple) and len(fold) == 2 and np.ndim(fold[0]) == 1


def _given(held: list[Positions], n: int, name: str, needed: Positions) -> list[Positions]:
    """Turn lists of held-out rows into partitions, each of which must cover the rows `needed`."""
    found: list[Positions] = []
    for label, fold in enumerate(held):
        outside = fold[(fold < 0) | (fold >= n)]
        if len(outside):
            raise ValueError(
                f"{name} has position {outside[0]}, but the rows count from 0 to {n - 1}."
            )
        if not found or np.any(found[-1][fold] >= 0):
            found.append(np.full(n, -1))
        found[-1][fold] = label
    for partition in found:
        if len(lacking := needed[partition[needed] < 0]):
            raise ValueError(
                f"{name} must hold out every row exactly once (in each repeat), but its folds "
                f"overlap or leave out position {lacking[0]}."
            )
    return found
