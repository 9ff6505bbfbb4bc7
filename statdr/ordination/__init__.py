"""Labelled principal axes, which PCA, CA, MCA and FAMD share."""

from statdr.ordination.axes import Ordination
from statdr.ordination.result import OrdinationResult

__all__ = ["Ordination", "OrdinationResult"]
