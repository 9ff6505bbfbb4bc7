"""Division by a size that may be zero."""

from typing import Any

import numpy as np

from statdr.base.types import Array


def ratio(part: Any, whole: Array) -> Array:
    """Divide, giving NaN where `whole` is zero."""
    return part / np.where(whole > 0, whole, np.nan)


def ratio_or_zero(part: Any, whole: Array) -> Array:
    """Divide, giving zero where `whole` is zero."""
    return part / np.where(whole > 0, whole, np.inf)
