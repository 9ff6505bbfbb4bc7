"""Missing data: iterative PCA, its rank, multiple imputation and matrix completion."""

from statdr.imputation.fit import imputePCA
from statdr.imputation.rank import RankChoice, estim_ncpPCA
from statdr.imputation.result import Imputation

__all__ = ["Imputation", "RankChoice", "estim_ncpPCA", "imputePCA"]
