"""Settings shared by the tests and the docstring examples."""

from collections.abc import Iterator

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from hypothesis import settings

import statdr as sd

mpl.use("Agg")
settings.register_profile("quick", max_examples=25, derandomize=True, deadline=None, database=None)
settings.load_profile("quick")


@pytest.fixture(autouse=True)
def _around_each_test(doctest_namespace: dict[str, object]) -> Iterator[None]:
    import matplotlib.pyplot as plt

    doctest_namespace.update(sd=sd, np=np, pd=pd)
    yield
    plt.close("all")
