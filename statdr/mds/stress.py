"""``isoMDS`` and ``sammon``."""

from typing import Any

import numpy as np

from statdr.base.checks import counted, flag, generator, number, warn, whole
from statdr.base.convergence import warn_unconverged
from statdr.base.types import Array, Seed
from statdr.mds.coordinates import coordinates, paired
from statdr.mds.objects import Objects, read_objects
from statdr.mds.search import Search
from statdr.mds.stress_result import StressMDS

_COPIES = 7
"""The arrays that a descent holds, in square matrices of distances."""


def isoMDS(
    x: Any,
    data: Any = None,
    *,
    k: int = 2,
    y: Any = None,
    restarts: int = 0,
    maxit: int = 1000,
    tol: float = 1e-8,
    method: str | None = None,
    p: float = 2,
    subset: Any = None,
    seed: Seed = 0,
    progress: bool = True,
) -> StressMDS:
    """Map objects by Kruskal's non-metric scaling, which keeps only the order of the distances.

    Parameters
    ----------
    x, data, k, method, p, subset
        As in `cmdscale`. Identical objects are allowed.
    y : table or result, optional
        The starting map, in `k` dimensions; by default that of `cmdscale`.
    restarts : int
        Also start from so many random maps, and keep the lowest stress.
    maxit : int
        The most iterations from each start.
    tol : float
        Stop when an iteration lowers the squared stress by less than this share of itself.
    seed : int or Generator
        For the restarts.
    progress : bool
        Show a bar during long work.

    Returns
    -------
    StressMDS
        Its `stress` is Kruskal's stress-1, in percent.

    Examples
    --------
    >>> round(sd.isoMDS(sd.data("eurodist")).stress, 2)
    5.8
    """
    search = _search(False, "maxit", maxit, tol, restarts, progress)
    return _fit(read_objects(x, data, method, p, subset, _COPIES), search, k, y, seed)


def sammon(
    x: Any,
    data: Any = None,
    *,
    k: int = 2,
    y: Any = None,
    restarts: int = 0,
    niter: int = 1000,
    tol: float = 1e-8,
    method: str | None = None,
    p: float = 2,
    subset: Any = None,
    seed: Seed = 0,
    progress: bool = True,
) -> StressMDS:
    """Map objects by Sammon's mapping, which takes most care of the short distances.

    Parameters
    ----------
    x, data, k, y, restarts, method, p, subset, seed, progress
        As in `isoMDS`.
    niter : int
        The most iterations from each start.
    tol : float
        Stop when an iteration lowers the stress by less than this share of itself.

    Returns
    -------
    StressMDS

    Examples
    --------
    >>> round(sd.sammon(sd.data("eurodist")).stress, 4)
    0.0094
    """
    search = _search(True, "niter", niter, tol, restarts, progress)
    return _fit(read_objects(x, data, method, p, subset, _COPIES), search, k, y, seed)


def _search(metric: bool, name: str, most: int, tol: float, restarts: int, bar: bool) -> Search:
    tol, restarts = number("tol", tol, 0, 1), whole("restarts", restarts, 0)
    return Search(metric, whole(name, most), tol, restarts, flag("progress", bar))


def _fit(objects: Objects, search: Search, k: int, y: Any, seed: Seed) -> StressMDS:
    rng, n = generator(seed), len(objects.rows)
    if n < 3:
        raise ValueError(f"This needs three objects or more, and has {n}.")
    k = whole("k", k, 1, n - 1)
    start = None if y is None else _start(y, objects, k)
    objects = objects.measured(_COPIES)
    best, stresses = search.run(objects, k, start, rng)
    if not best.converged:
        name, limit = ("sammon", "niter") if search.metric else ("isoMDS", "maxit")
        warn_unconverged(name, best.iterations, f"Raise {limit}.")
    fit = StressMDS(objects, best.points, best.converged, best.iterations, search, stresses)
    if fit.degenerate:
        warn(
            "The map has collapsed into a few tight clusters, which is all that the order of the "
            "distances asks for, so its low stress means little. Use cmdscale or sammon."
        )
    return fit


def _start(y: Any, objects: Objects, k: int) -> Array:
    start = paired(objects.rows.index, coordinates(y, "y"), "x", "y").to_numpy()
    if start.shape[1] != k:
        raise ValueError(f"y has {counted(start.shape[1], 'column')}, but k is {k}.")
    if not np.ptp(start, axis=0).any():
        raise ValueError("y puts every object in one place, which is no map to start from.")
    return start - start.mean(axis=0)
