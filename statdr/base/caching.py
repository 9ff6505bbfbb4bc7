"""Members that are computed on first use."""

import functools
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    cached_property = functools.cached_property
else:

    class cached_property(functools.cached_property):
        """The standard one as it is from Python 3.12, without a lock.

        In 3.11 all instances share one lock, so that unrelated fits wait for each other.
        """

        def __get__(self, instance: object, owner: type | None = None) -> object:
            if instance is None:
                return self
            return vars(instance).setdefault(self.attrname, self.func(instance))
