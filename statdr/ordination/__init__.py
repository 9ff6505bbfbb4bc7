"""Labelled principal axes, which PCA, CA, MCA and FAMD share."""

from statdr.ordination.axes import Ordination
from statdr.ordination.bootstrap import Bootstrap
from statdr.ordination.numeric import NumericResult
from statdr.ordination.result import OrdinationResult
from statdr.ordination.supplementary import Supplementary

__all__ = ["Bootstrap", "NumericResult", "Ordination", "OrdinationResult", "Supplementary"]
