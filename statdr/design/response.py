"""A response as numbers."""

import numpy as np

from statdr.base.checks import listing
from statdr.base.types import Array
from statdr.design.columns import is_factor
from statdr.design.matrix import Design


def numeric_response(design: Design) -> Array:
    """Return the response, rows by columns. True, or the second of two levels, counts as 1."""
    response = design.response
    assert response is not None
    first = response.iloc[:, 0]
    if not is_factor(first):
        return response.to_numpy(dtype=float)
    levels = first.cat.categories
    if len(levels) != 2:
        cure = 'Use family="multinomial".' if len(levels) > 2 else "There is nothing to explain."
        raise ValueError(
            f"The response {first.name!r} has the levels {listing(levels)}, where this model "
            f"needs numbers or exactly two levels. {cure}"
        )
    return np.asarray(first.cat.codes, dtype=float)[:, None]


def describe_response(design: Design) -> str:
    """Name the response, and the level that it models if it has two."""
    variable = design.recipe.response
    assert variable is not None
    if variable.levels is None or len(variable.levels.categories) != 2:
        return str(variable.label)
    baseline, event = variable.levels.categories
    return f"{variable.label} ({event} = 1, {baseline} = 0)"
