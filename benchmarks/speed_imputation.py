import numpy as np

import statdr as sd
from benchmarks.harness import R, case, table


def holed(n, p, share=0.2, seed=0):
    frame = table(n, p, seed)
    return frame.mask(np.random.default_rng(seed + 1).random(frame.shape) < share)


def fill_em(frame, ncp):
    from statsmodels.multivariate.pca import PCA

    return PCA(frame, ncomp=ncp, missing="fill-em", method="eig")
