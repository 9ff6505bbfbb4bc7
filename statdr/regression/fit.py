"""``pcr`` and ``plsr``."""

from typing import Any

from statdr.base.types import Seed
from statdr.regression.arguments import Arguments
from statdr.regression.result import ComponentRegression


def pcr(
    formula: str,
    data: Any,
    *,
    ncomp: int | float | str | None = None,
    scale: bool = False,
    family: Any = "gaussian",
    screen: int | None = None,
    validation: str = "none",
    segments: Any = 10,
    repeats: int = 1,
    measure: str | None = None,
    tune_fraction: float | None = None,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    seed: Seed = 0,
    progress: bool = True,
) -> ComponentRegression:
    """Regress a response on the principal components of the predictors.

    Parameters
    ----------
    formula : str
        Such as ``"y ~ ."``, or ``"cbind(y1, y2) ~ ."`` for several responses. The predictors are
        always centred, so there is always an intercept.
    data : table
        Its columns.
    ncomp : int, float or "cv", optional
        The number of components; the share of the predictors' variance that they must keep, such
        as 0.9; or ``"cv"``, to cross-validate every size and keep the one-sigma choice. By
        default, the numerical rank.
    scale : bool
        Divide each predictor by its standard deviation, afresh in each fold.
    family : str or statsmodels family
        ``"gaussian"``, ``"binomial"``, ``"poisson"``, ``"Gamma"``, ``"inverse_gaussian"`` or
        ``"multinomial"``, with R's default links.
    screen : int, optional
        Keep only so many predictors, those most related to the response, afresh in each fold.
    validation : {"none", "CV", "LOO"}
        Cross-validate over `segments`, or leave out one row at a time.
    segments : int, list of arrays, or splitter
        The folds of cross-validation and of the jackknife: a count, the row positions held out in
        each, each row's fold, or a scikit-learn splitter. Random folds for validation spread
        classes evenly.
    repeats : int
        How many times to draw random folds.
    measure : {"deviance", "error", "auc", "msep"}, optional
        By what to choose the size of a model that is not least squares. By default, deviance;
        but if the classes are separated in some fold, ``"msep"``, the Brier score.
    tune_fraction : float, optional
        Choose `ncomp` by cross-validation on this random share of the rows, then fit them all.
    weights : array or column name, optional
        Whole numbers give the estimates of repeated rows; standard errors are as in R's ``lm``.
    subset : array or column name, optional
        The rows to use, as True and False or as positions.
    na_action : {"omit", "exclude", "fail"}
        Drop incomplete rows, drop them but give them NaN fitted values, or raise an error.
    seed : int or Generator
        For the folds.
    progress : bool
        Show a bar if the work passes two seconds.

    Returns
    -------
    ComponentRegression

    Examples
    --------
    >>> fit = sd.pcr("Salary ~ .", sd.data("Hitters"), scale=True, validation="LOO")
    >>> fit.rmsep().loc[[0, 1, 6]].round(2).tolist()
    [451.98, 351.98, 342.55]
    >>> fit.select_ncomp()
    1
    >>> heart = sd.pcr("AHD ~ .", sd.data("Heart"), family="binomial", scale=True, ncomp="cv")
    >>> heart.ncomp, heart.validation.loc[heart.ncomp, ["error", "auc"]].round(2).tolist()
    (1, [0.19, 0.89])
    """
    return Arguments(**locals(), partial=False).fit()


def plsr(
    formula: str,
    data: Any,
    *,
    ncomp: int | float | str | None = None,
    scale: bool = False,
    family: Any = "gaussian",
    screen: int | None = None,
    validation: str = "none",
    segments: Any = 10,
    repeats: int = 1,
    measure: str | None = None,
    tune_fraction: float | None = None,
    weights: Any = None,
    subset: Any = None,
    na_action: str = "omit",
    seed: Seed = 0,
    progress: bool = True,
) -> ComponentRegression:
    """Regress one response or several on partial least squares components.

    Each component is the direction that covaries most with what is left of the response, so
    that it cannot miss the response as a principal component can. With a `family`, the model is
    a generalised linear one on those components.

    Parameters
    ----------
    formula, data, ncomp, scale, family, screen, validation, segments, repeats, measure
        As in `pcr`.
    tune_fraction, weights, subset, na_action, seed, progress
        As in `pcr`.

    Returns
    -------
    ComponentRegression

    Examples
    --------
    >>> fit = sd.plsr("Salary ~ .", sd.data("Hitters"), scale=True, ncomp=2)
    >>> (100 * fit.pve.cumsum()).round(2).tolist()
    [38.08, 51.03]
    >>> fit.vip().idxmax()
    'CRBI'
    """
    return Arguments(**locals(), partial=True).fit()
