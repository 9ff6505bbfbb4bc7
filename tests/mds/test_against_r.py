"""Agreement with stats, cluster, MASS, vegan and princurve."""

from contextlib import nullcontext

import numpy as np
import pandas as pd
import pytest

import statdr as sd
from tests.support import assert_close, assert_close_up_to_sign, oracle

R = oracle("mds")


def assert_distances(table, theirs, **options):
    gaps = pytest.warns(UserWarning, match=f"{theirs['undefined']} pairs of rows")
    with gaps if theirs["undefined"] else nullcontext():
        ours = sd.dist(table, **options)
    assert ours.index.equals(table.index) and ours.columns.equals(table.index)
    assert np.array_equal(ours, ours.T, equal_nan=True)
    assert_close(ours.iloc[theirs["rows"], theirs["columns"]], theirs["values"], 1e-12)
    assert np.nansum(ours) / 2 == pytest.approx(theirs["sum"], rel=1e-12)


@pytest.mark.parametrize("method", R["dist"]["mtcars"])
@pytest.mark.parametrize("name", R["dist"])
def test_dist(name, method):
    table, theirs = sd.data(name).drop(columns="Class", errors="ignore"), R["dist"][name][method]
    if (name, method) == ("HouseVotes84", "canberra"):  # R has NA for two rows that share only 0s.
        theirs = theirs | {"undefined": R["dist"][name]["binary"]["undefined"]}
        manhattan = np.array(R["dist"][name]["manhattan"]["values"], dtype=float)
        theirs["values"] = np.where(manhattan == 0, 0, np.array(theirs["values"], dtype=float))
    assert_distances(table, theirs, method=method, p=3 if method == "minkowski" else 2)


@pytest.mark.parametrize("name", R["gower"])
def test_gower(name):
    table = sd.data(name)
    if name == "mtcars":
        carb = pd.CategoricalDtype(range(1, 9), ordered=True)
        table = table.astype({"am": bool, "vs": bool, "gear": "category", "carb": carb})
    assert_distances(table, R["gower"][name], method="gower")


def source(name):
    """Return the arguments that give the distances which the script gave R."""
    table = sd.data(name)
    if name in ("eurodist", "UScitiesD"):
        return {"x": table}
    if name in ("iris", "HouseVotes84"):
        table = table.drop(columns=["Species", "Class"], errors="ignore").dropna().drop_duplicates()
    method = {"USArrests": "manhattan", "HouseVotes84": "manhattan", "ozone": "gower"}.get(name)
    return {"x": "~ .", "data": table.dropna() if name == "ozone" else table, "method": method}


@pytest.mark.parametrize("kind", ["plain", "added"])
@pytest.mark.parametrize("name", R["cmdscale"])
def test_cmdscale(name, kind):
    fit, theirs = sd.cmdscale(**source(name), k=3, add=kind == "added"), R["cmdscale"][name][kind]
    if (name, kind) == ("mtcars", "added"):  # Already Euclidean: R's constant is rounding noise.
        assert 0 < theirs["ac"] < 1e-5
        theirs = R["cmdscale"][name]["plain"]
    assert_close_up_to_sign(fit.points, theirs["points"])
    assert_close(fit.eig, theirs["eig"])
    assert_close(fit.GOF, theirs["GOF"])
    assert fit.ac == pytest.approx(theirs["ac"], rel=1e-9, abs=1e-8)
    assert (fit.points.iloc[0] >= 0).all()


@pytest.mark.parametrize("k", [1, 2, 3])
@pytest.mark.parametrize("function", ["isoMDS", "sammon"])
@pytest.mark.parametrize("name", R["stress"])
def test_stress_is_no_higher_than_that_of_mass(name, function, k):
    fit = getattr(sd, function)(**source(name), k=k)
    assert fit.converged
    assert fit.stress <= R["stress"][name][function][k - 1]


@pytest.mark.parametrize("name", R["stress"])
def test_stress_is_no_higher_than_that_of_monomds(name):
    assert sd.isoMDS(**source(name)).stress <= R["stress"][name]["monoMDS"] + 1e-5


@pytest.mark.parametrize("kind", ["scaled", "rigid"])
@pytest.mark.parametrize("name", R["procrustes"])
def test_procrustes(name, kind):
    table, theirs = sd.data(name).head(20), R["procrustes"][name][kind]
    target, x = table.iloc[:, theirs["target"]], table.iloc[:, theirs["x"]]
    fit = sd.procrustes(target, x, scale=kind == "scaled")
    assert_close([fit.ss], [theirs["ss"]])
    assert_close([fit.scale], [theirs["scale"]])
    assert_close(fit.residuals, theirs["residuals"])
    # A column of zeros can be mirrored at no cost, so the rotation is fixed only up to that.
    a, b = target.shape[1], x.shape[1]
    assert_close(fit.rotation.iloc[:b, :a], np.array(theirs["rotation"])[:b, :a])
    assert_close(fit.points.iloc[:, :a], np.array(theirs["points"])[:, :a])
    assert_close(fit.translation[:a], theirs["translation"][:a])


@pytest.mark.parametrize("name", R["curve"])
def test_principal_curve(name):
    table, theirs = sd.data(name).select_dtypes("number").dropna(), R["curve"][name]
    fit = sd.principal_curve(table)
    assert fit.dist <= 1.02 * theirs["dist"]
    assert abs(np.corrcoef(fit.lambda_[:30], theirs["lambda"])[0, 1]) > 0.99
    scaled = (table - table.mean()) / table.std()
    assert sd.principal_curve(scaled).dist <= 1.02 * theirs["scaled"]
    assert sd.principal_curve(scaled, df=8).dist <= 1.02 * theirs["supple"]
