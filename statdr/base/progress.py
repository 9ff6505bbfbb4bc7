"""Progress bars."""

import sys
from collections.abc import Iterable
from typing import TypeVar

T = TypeVar("T")


def track(items: Iterable[T], what: str, progress: bool, total: int | None = None) -> Iterable[T]:
    """Iterate over `items`, with a bar after two seconds on a terminal or in a notebook."""
    if not (progress and ("ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty()))):
        return items
    from tqdm import tqdm

    return tqdm(items, desc=what, total=total, delay=2, leave=False)
