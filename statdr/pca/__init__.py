"""Principal component analysis."""

from statdr.pca.fit import prcomp, princomp
from statdr.pca.outliers import Outliers
from statdr.pca.pairs import pairs
from statdr.pca.result import PCA
from statdr.pca.rotated import RotatedPCA

__all__ = ["PCA", "Outliers", "RotatedPCA", "pairs", "prcomp", "princomp"]
