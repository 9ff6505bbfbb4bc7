"""Maps of counts and categories: ``ca``, ``mca`` and ``famd``."""

from statdr.correspondence.fit import ca, famd, mca
from statdr.correspondence.mixed import FAMD
from statdr.correspondence.multiple import MCA
from statdr.correspondence.simple import CA

__all__ = ["CA", "FAMD", "MCA", "ca", "famd", "mca"]
