"""Distances, scaling, Procrustes rotation and principal curves."""

import numpy as np
import pandas as pd
from scipy.spatial import procrustes
from scipy.spatial.distance import cdist, pdist, squareform

import statdr as sd
from benchmarks.harness import R, case, table


def distances(n, method="euclidean", p=50):
    return pd.DataFrame(squareform(pdist(table(n, p), method)))


def pcoa(d, **options):
    from skbio import DistanceMatrix
    from skbio.stats.ordination import pcoa

    values = np.ascontiguousarray(d)
    return lambda: pcoa(DistanceMatrix(values), dimensions=2, warn_neg_eigval=False, **options)


def arch(n):
    rng = np.random.default_rng(0)
    t = rng.uniform(-1, 1, n)
    return pd.DataFrame(np.c_[t, t**2, t**3] + rng.normal(0, 0.1, (n, 3)), columns=list("xyz"))


@case("cmdscale(d), 5,000 objects")
def _():
    d = distances(5000)
    return lambda: sd.cmdscale(d), {"scikit-bio fsvd (inexact)": pcoa(d, method="fsvd")}


@case("cmdscale(d), 3,000 objects, Manhattan")
def _():
    d = distances(3000, "cityblock")
    return lambda: sd.cmdscale(d), {"scikit-bio fsvd (inexact)": pcoa(d, method="fsvd")}


@case("cmdscale(d), eurodist")
def _():
    d = sd.data("eurodist")
    peer = R("stats", "cmdscale(d)", {"d": d})
    return lambda: sd.cmdscale(d), {"scikit-bio": pcoa(d.astype(float)), "R": peer}


@case("cmdscale(d, add=True), 400 objects")
def _():
    d = distances(400, "cityblock")
    return lambda: sd.cmdscale(d, add=True), {"R": R("stats", "cmdscale(d, add = TRUE)", {"d": d})}


@case('cmdscale("~ ."), 200,000 x 20')
def _():
    from sklearn.decomposition import PCA

    x = table(200_000, 20)
    return lambda: sd.cmdscale("~ .", x), {"scikit-learn PCA": lambda: PCA(2).fit_transform(x)}


@case("cmdscale(d).predict, 1,000 new objects on 2,000")
def _():
    x = table(3000, 20)
    old, new = squareform(pdist(x[:2000])), pd.DataFrame(cdist(x[2000:], x[:2000]))
    fit = sd.cmdscale(old)
    from sklearn.decomposition import KernelPCA

    peer = KernelPCA(2, kernel="precomputed").fit(-0.5 * old**2)
    return lambda: fit.predict(new), {"KernelPCA": lambda: peer.transform(-0.5 * new**2)}


def stress_peer(package, code, d):
    return R(package, code, {"d": d}, "d <- as.dist(d); y <- cmdscale(d)")


for size, build in {"600 objects": lambda: distances(600), "eurodist": None}.items():

    @case(f"isoMDS(d), {size}")
    def _(build=build):
        d = build() if build else sd.data("eurodist")
        # MASS is no peer here: on 600 objects it halts at stress 23.8, where these reach 19.98.
        peers = {"vegan monoMDS": stress_peer("vegan", "monoMDS(d, y)", d)}
        return lambda: sd.isoMDS(d), peers

    @case(f"sammon(d), {size}")
    def _(build=build):
        d = build() if build else sd.data("eurodist")
        return lambda: sd.sammon(d), {"MASS": stress_peer("MASS", "sammon(d, trace = FALSE)", d)}


@case("sammon(d), 600 objects, only until the stress is under MASS's")
def _():
    # From this start MASS halts at 0.161, whatever its tol. Three steps reach 0.075, and all 0.074.
    d = distances(600)
    peers = {"MASS": stress_peer("MASS", "sammon(d, trace = FALSE)", d)}
    return lambda: sd.sammon(d, y=sd.cmdscale(d).points, niter=3), peers


for n, points in ((20_000, "100"), (150, "FALSE")):

    @case(f"principal_curve(x), {n:,} x 3")
    def _(n=n, points=points):
        x = arch(n)
        peer = R("princurve", f"principal_curve(x, approx_points = {points})", {"x": x})
        return lambda: sd.principal_curve(x), {"princurve": peer}


@case("principal_curve(x).predict, 20,000 x 3")
def _():
    x = arch(20_000)
    fit, setup = sd.principal_curve(x), "s <- principal_curve(x[1:2000, ], approx_points = 100)$s"
    setup += "; s <- s[order(s[, 1])[seq(1, 2000, 20)], ]"
    peer = R("princurve", "project_to_curve(x, s)", {"x": x}, setup)
    return lambda: fit.predict(x), {"princurve": peer}


for n, p, method, theirs in (
    (3000, 50, "euclidean", "euclidean"),
    (3000, 50, "manhattan", "cityblock"),
    (50, 4, "euclidean", "euclidean"),
):

    @case(f"dist(x), {method}, {n:,} x {p}")
    def _(n=n, p=p, method=method, theirs=theirs):
        from sklearn.metrics import pairwise_distances

        x = table(n, p)
        return lambda: sd.dist(x, method=method), {
            "SciPy": lambda: pd.DataFrame(squareform(pdist(x, theirs)), x.index, x.index),
            "scikit-learn": lambda: pairwise_distances(x, metric=theirs),
        }


@case("dist(x), 10% missing, 2,000 x 50")
def _():
    from sklearn.metrics.pairwise import nan_euclidean_distances

    x = table(2000, 50).mask(np.random.default_rng(0).random((2000, 50)) < 0.1)
    peers = {
        "scikit-learn": lambda: nan_euclidean_distances(x),
        "R": R("stats", "dist(x)", {"x": x}),
    }
    return lambda: sd.dist(x), peers


@case("dist(x), gower, 2,000 x 20, half of them factors")
def _():
    x = table(2000, 20)
    x.iloc[:, 10:] = x.iloc[:, 10:].round() % 3
    mixed = x.astype(dict.fromkeys(x.columns[10:], "category"))
    setup = "x <- data.frame(x); x[11:20] <- lapply(x[11:20], factor)"
    peer = R("cluster", 'daisy(x, "gower")', {"x": x}, setup)
    return lambda: sd.dist(mixed, method="gower"), {"cluster": peer}


for n, p in ((100_000, 10), (50, 2)):

    @case(f"procrustes(a, b), {n:,} x {p}")
    def _(n=n, p=p):
        a, b = table(n, p), table(n, p, seed=1)
        peer = R("vegan", "procrustes(a, b)", {"a": a, "b": b})
        return lambda: sd.procrustes(a, b), {"SciPy": lambda: procrustes(a, b), "vegan": peer}
