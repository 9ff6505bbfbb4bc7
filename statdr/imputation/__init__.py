"""Missing data: iterative PCA, its rank, multiple imputation and matrix completion."""

from statdr.imputation.fit import imputePCA
from statdr.imputation.multiple import MIPCA, MultipleImputation
from statdr.imputation.rank import RankChoice, estim_ncpPCA
from statdr.imputation.result import Imputation
from statdr.imputation.rubin import pool
from statdr.imputation.soft import softImpute
from statdr.imputation.soft_result import SoftImpute

__all__ = [
    "MIPCA",
    "Imputation",
    "MultipleImputation",
    "RankChoice",
    "SoftImpute",
    "estim_ncpPCA",
    "imputePCA",
    "pool",
    "softImpute",
]
