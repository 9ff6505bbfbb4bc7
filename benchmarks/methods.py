"""Time every public method of every result beside the fit that made it, slowest first.

Most have no peer, so this is a search for cliffs. Plots are rendered and summaries printed.
Arguments choose the fits whose names hold one of them.
"""

import sys
import time
import warnings
from contextlib import suppress
from functools import partial
from inspect import isfunction, signature

import matplotlib as mpl
import matplotlib.pyplot as plt

import statdr as sd
from benchmarks.harness import duration, table, with_response
from benchmarks.speed_correspondence import counts, survey
from benchmarks.speed_imputation import holed
from benchmarks.speed_mds import arch
from benchmarks.speed_soft import FORMULA, ratings


def fits():
    """Return each fit's name, its function of a table, and the table."""
    x, wide, xy = table(100_000, 12), table(60, 5000), with_response(table(100_000, 12))
    binary = xy.assign(y=xy["y"] > xy["y"].median())
    return [
        ("prcomp", partial(sd.prcomp, scale=True), x),
        ("prcomp", partial(sd.prcomp, scale=True), wide),
        ("rotate", lambda d: sd.prcomp(d).rotate(ncomp=3), x),
        ("outliers", lambda d: sd.prcomp(d).outliers(ncomp=3), x),
        ("pcr", partial(sd.pcr, "y ~ .", ncomp="cv"), xy),
        ("logistic pcr", partial(sd.pcr, "y ~ .", ncomp=5, family="binomial"), binary),
        ("plsr", partial(sd.plsr, "y ~ .", ncomp=5, validation="CV"), with_response(wide)),
        ("lm", partial(sd.lm, "y ~ ."), xy),
        ("glm", partial(sd.glm, "y ~ .", family="binomial"), binary),
        ("ca", sd.ca, counts(500, 100)),
        ("mca", sd.mca, survey(20_000, 8, 6)),
        ("famd", sd.famd, survey(20_000, 4, 6, numeric=6)),
        ("cmdscale", partial(sd.cmdscale, "~ .", method="manhattan"), x[:1500]),
        ("isoMDS", partial(sd.isoMDS, "~ ."), x[:600]),
        ("procrustes", partial(sd.procrustes, table(100_000, 12, seed=1)), x),
        ("principal_curve", sd.principal_curve, arch(100_000)),
        ("imputePCA", partial(sd.imputePCA, ncp=3), holed(30_000, 12)),
        ("MIPCA", partial(sd.MIPCA, ncp=3, nboot=10), holed(3000, 12)),
        ("softImpute", partial(sd.softImpute, FORMULA), ratings(100_000, 3000, 2000)),
        ("cross_validate", partial(sd.cross_validate, sd.glm, "y ~ .", family="binomial"), binary),
        ("confusion", lambda d: sd.confusion(d["y"], d["x0"] > 0), binary),
        ("roc", lambda d: sd.roc(d["y"], d["x0"]), binary),
    ]


def calls(fit, data):
    """Yield each attribute and method that needs no argument but the table or the fit."""
    known = {"data": data, "newdata": data, "other": fit, "ncomp": 2, "variable": "x0", "row": 0}
    for name in dir(fit):
        if name.startswith("_"):
            continue
        if not isfunction(getattr(type(fit), name, None)):
            yield name, partial(getattr, fit, name)
        elif name == "predict":
            yield "predict(one row)", partial(fit.predict, data[:1])
            yield "predict(every row)", partial(fit.predict, data)
        else:
            method = getattr(fit, name)
            needed = [k for k, p in signature(method).parameters.items() if p.default is p.empty]
            yield f"{name}()", partial(method, **{k: known[k] for k in needed if k in known})


def clocked(call):
    start = time.perf_counter()
    value = call()
    if plt.get_fignums():
        plt.gcf().canvas.draw()
        plt.close("all")
    elif type(value).__name__ == "Summary":
        str(value)
    return time.perf_counter() - start, value


def main(wanted):
    mpl.use("Agg")
    warnings.simplefilter("ignore")
    clocked(sd.prcomp(sd.data("USArrests")).biplot)  # The first plot pays for the fonts.
    rows = []
    for name, method, data in fits():
        if wanted and not any(part in name for part in wanted):
            continue
        method(data)
        own, fit = clocked(partial(method, data))
        work = f"{name}, {len(data):,} x {data.shape[1]:,}"
        for label, call in calls(fit, data):
            with suppress(TypeError, ValueError):  # Some need arguments, or another kind of fit.
                seconds = clocked(call)[0]
                rows.append((seconds, work, label, duration(seconds), duration(own)))
    print("| Fit | Method | Its time | The fit's time |\n|---|---|--:|--:|")
    print("\n".join(f"| {' | '.join(cells)} |" for _, *cells in sorted(rows, reverse=True)))


if __name__ == "__main__":
    main(sys.argv[1:])
