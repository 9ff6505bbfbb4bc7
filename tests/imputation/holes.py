"""Incomplete tables for the tests."""

import numpy as np
import pandas as pd

import statdr as sd


def numbers(name):
    return sd.data(name).select_dtypes("number")


def patterned(frame):
    """Hide the cells that tests/oracle/imputation.R hides."""
    row, column = np.indices(frame.shape) + 1
    return frame.mask((3 * row + 5 * column + row // 4) % 11 == 0)


def hidden(frame, share=0.15, seed=0):
    return frame.mask(np.random.default_rng(seed).random(frame.shape) < share)


def low_rank(n, p, rank, noise=0.3, seed=0):
    rng = np.random.default_rng(seed)
    values = rng.standard_normal((n, rank)) @ rng.standard_normal((rank, p))
    return pd.DataFrame(values + noise * rng.standard_normal((n, p))).add_prefix("x")


def one_pass(completed, rank, scale=True, ridge=1.0):
    """The fit of a complete table, straight from the formulas."""
    n, p = completed.shape
    mean, unit = completed.mean(axis=0), completed.std(axis=0) if scale else 1
    u, d, vt = np.linalg.svd((completed - mean) / unit, full_matrices=False)
    values = d**2 / n
    noise = n * p / min(p, n - 1) * values[rank:].sum() / ((n - 1 - rank) * (p - rank))
    kept = 1 - min(ridge * noise, values[rank]) / values[:rank]
    return (u[:, :rank] * d[:rank] * kept) @ vt[:rank] * unit + mean
