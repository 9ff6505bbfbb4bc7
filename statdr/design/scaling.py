"""The guard on scaling a design's columns to unit variance."""

import numpy as np

from statdr.base.checks import listing
from statdr.base.types import Mask
from statdr.design.recipe import Recipe


def refuse_constant(recipe: Recipe, constant: Mask) -> None:
    """Raise if one of the user's own columns is `constant`, and so cannot be scaled.

    A generated column, such as an empty cell of an interaction, passes and carries no weight.
    """
    if constant.any() and np.any(own := constant & ~recipe.generated):
        raise ValueError(
            f"Column {listing(recipe.columns[own])} is constant, so it cannot be scaled to unit "
            'variance. Drop it, write "- name" in a formula, or do not scale.'
        )
