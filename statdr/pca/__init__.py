"""Principal component analysis."""

from statdr.pca.fit import prcomp, princomp
from statdr.pca.result import PCA

__all__ = ["PCA", "prcomp", "princomp"]
