"""Regression on components."""

from statdr.regression.fit import pcr
from statdr.regression.result import ComponentRegression

__all__ = ["ComponentRegression", "pcr"]
