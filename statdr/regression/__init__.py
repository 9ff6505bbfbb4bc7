"""Regression on components."""

from statdr.regression.fit import pcr, plsr
from statdr.regression.result import ComponentRegression

__all__ = ["ComponentRegression", "pcr", "plsr"]
