"""Sandwich covariances."""

import numpy as np
import pandas as pd

from statdr.base.checks import listing
from statdr.base.types import Array
from statdr.design.columns import identify

KINDS = ("nonrobust", "HC0", "HC1", "HC2", "HC3", "cluster")


def sandwich_root(
    kind: str, scores: Array, inverse_root: Array, df: int, leverage: pd.Series | None
) -> Array:
    """Return L for which ``L @ L.T`` is the covariance, from each row's or cluster's `scores`.

    ``inverse_root @ inverse_root.T`` is the inverse information. `leverage` is for HC2 and HC3.
    """
    if leverage is not None:
        room = 1 - leverage.to_numpy()
        if (alone := room < 1e-10).any():
            raise ValueError(
                f"{kind} is undefined, because the model fits row {listing(leverage.index[alone])} "
                'exactly (its leverage is 1). Use "HC1", or leave the row out.'
            )
        scores = scores / (room if kind == "HC3" else np.sqrt(room))[:, None]
    root = inverse_root @ np.transpose(np.linalg.qr(scores @ inverse_root, mode="r"))
    return root * np.sqrt(len(scores) / df) if kind == "HC1" else root


def cluster_scores(scores: Array, groups: pd.Series) -> Array:
    """Sum the scores within each cluster, with the correction G / (G - 1)."""
    codes = identify(groups)[0]
    if np.any(codes < 0):
        raise ValueError(f"groups is missing in row {listing(groups.index[codes < 0], 3)}.")
    sums = pd.DataFrame(scores, copy=False).groupby(codes).sum().to_numpy()
    if len(sums) < 2:
        raise ValueError("groups must hold at least two clusters.")
    return sums * np.sqrt(len(sums) / (len(sums) - 1))
