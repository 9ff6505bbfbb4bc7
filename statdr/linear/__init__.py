"""Linear and generalised linear models."""

from statdr.linear.counting import TermCount, count_terms
from statdr.linear.fit import glm, lm
from statdr.linear.generalized import GeneralizedLinearModel
from statdr.linear.least_squares import LinearModel

__all__ = ["GeneralizedLinearModel", "LinearModel", "TermCount", "count_terms", "glm", "lm"]
