import subprocess
import sys

import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import statdr as sd


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        pa.Table.from_pandas,
        lambda data: pl.from_pandas(data).cast(
            {"Division": pl.Categorical, "League": pl.Enum(["A", "N"])}
        ),
    ],
)
def test_polars_and_arrow_tables(convert):
    data = sd.data("Hitters")[1:].reset_index(drop=True)
    fit, expected = (sd.pcr("Salary ~ .", table, ncomp=3) for table in (convert(data), data))
    pd.testing.assert_series_equal(fit.coef(), expected.coef())
    pd.testing.assert_series_equal(fit.predict(convert(data)), expected.predict(data))


def test_a_fit_imports_no_optional_or_slow_package():
    slow = "dask", "polars", "sklearn", "statsmodels", "matplotlib", "scipy.stats"
    code = (
        "import sys, statdr as sd; [getattr(sd, name) for name in sd.__all__];"
        f"sd.prcomp(sd.data('USArrests')).summary(); print([m for m in {slow} if m in sys.modules])"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "[]"
