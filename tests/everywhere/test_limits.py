"""Past a limit comes a refusal, before the memory is asked for. Up to it, a fit."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import statdr as sd
from tests.everywhere.functions import every, table

ROOT = Path(__file__).parents[2]


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux enforces a cap on memory.")
def test_requests_past_the_limits_are_refused_under_a_memory_cap():
    done = subprocess.run(
        [sys.executable, "-m", "tests.everywhere.past_limits"],
        cwd=ROOT,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},
        capture_output=True,
        check=True,
    )
    outcomes = json.loads(done.stdout)
    assert len(outcomes) > 20
    wrong = {
        name: found["message"]
        for name, found in outcomes.items()
        if not (found["message"].startswith("refused") and found["expected"] in found["message"])
    }
    assert wrong == {}


@every("formula", without="whole")
def test_too_many_interactions_are_refused_with_their_number(f):
    data = table().join(pd.DataFrame(1.0, table().index, range(200)))
    with pytest.raises(ValueError, match=r"makes [\d,]+ interaction"):
        f(data, f.formula + "^5")


@pytest.mark.parametrize("written_out", [False, True])
@pytest.mark.parametrize(
    "fit",
    [
        lambda right, data: sd.prcomp(f"~ {right}", data).loadings,
        lambda right, data: sd.cmdscale(f"~ {right}", data).loadings,
        lambda right, data: sd.pcr(f"y ~ {right}", data.assign(y=range(8)), ncomp=2).loadings,
        lambda right, data: sd.plsr(f"y ~ {right}", data.assign(y=range(8)), ncomp=2).loadings,
    ],
    ids=["prcomp", "cmdscale", "pcr", "plsr"],
)
def test_seven_thousand_columns(fit, written_out):
    data = pd.DataFrame(np.random.default_rng(0).normal(size=(8, 7000))).add_prefix("x")
    assert fit(" + ".join(data) if written_out else ".", data).index.equals(data.columns)


def test_nesting_up_to_the_limit():
    nested = sd.prcomp("~ " + "abs(" * 50 + "a" + ")" * 50, table())
    assert nested.sdev.iloc[0] == pytest.approx(table()["a"].std())
