"""Principal component analysis."""

from statdr.pca.fit import prcomp, princomp
from statdr.pca.outliers import Outliers
from statdr.pca.result import PCA
from statdr.pca.rotated import RotatedPCA
from statdr.pca.scatter import pairs

__all__ = ["PCA", "Outliers", "RotatedPCA", "pairs", "prcomp", "princomp"]
