import os

import dask
import dask.dataframe as dd
import numpy as np
import pytest
from distributed import Client, LocalCluster

import statdr as sd
from tests.large.tables import partitioned, trips
from tests.support import assert_close


@pytest.fixture(scope="module")
def client():
    loopback = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0"}
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, silence_logs=50, **loopback) as cluster,
        Client(cluster) as client,
    ):
        yield client


def fit(data):
    return sd.pcr("y ~ a * zone + b + c", data, scale=True, validation="CV", ncomp=3)


def assert_same(found, expected):
    assert_close(found.coef_table(), expected.coef_table())
    assert_close(found.msep(), expected.msep())


def test_two_processes(client):
    data = trips()
    found, expected = fit(partitioned(data)), fit(data)
    assert_same(found, expected)
    assert_close(found.fitted.compute(), expected.fitted)
    assert len(set(client.run(os.getpid).values()) - {os.getpid()}) == 2


def test_a_worker_dies_in_mid_fit(client, tmp_path):
    data, log = trips(), tmp_path / "reads"

    def read(rows):
        if rows[0] == 1500:
            with log.open("a") as file:
                print(os.getpid(), file=file)
            if len(log.read_text().split()) == 2:  # The pass that finds the moments.
                os._exit(1)
        return data.iloc[rows]

    parts = map(dask.delayed(read), np.split(np.arange(len(data)), 6))
    assert_same(fit(dd.from_delayed(list(parts), meta=data[:0])), fit(data))
    readers = log.read_text().split()
    assert readers[2] != readers[1]
