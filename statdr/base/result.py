"""The base class of every result."""

from typing import TYPE_CHECKING, Any

import pandas as pd


class Result:
    """A result that the user cannot change.

    Subclasses are declared ``@dataclass(frozen=True, eq=False, repr=False)``, which stops
    assignment. This class hands out each public pandas member as a shallow copy, which pandas
    copies on write, so editing what was handed out leaves the result alone.
    """

    if not TYPE_CHECKING:

        def __getattribute__(self, name: str) -> Any:
            value = object.__getattribute__(self, name)
            if name[0] != "_" and isinstance(value, pd.Series | pd.DataFrame):
                return value.copy(deep=False)
            return value
