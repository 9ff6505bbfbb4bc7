"""Type aliases."""

from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

Array: TypeAlias = NDArray[np.float64]
Positions: TypeAlias = NDArray[np.integer]
Mask: TypeAlias = NDArray[np.bool_]
Seed: TypeAlias = "int | np.random.Generator"
