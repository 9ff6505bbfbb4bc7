"""Large tables: ``python -m benchmarks.scale [parquet|interactions|sparse]``."""

import os
import sys
import tempfile
import threading
import time
import tracemalloc
from contextlib import contextmanager, suppress
from pathlib import Path

import dask.dataframe as dd
import numpy as np
import pandas as pd
import psutil

import statdr as sd
from benchmarks.harness import table, with_response
from benchmarks.speed_large import word_counts

WORKER_MEMORY = 1_000_000_000
COLUMNS, FILE_ROWS = 50, 50_000


def measured(call):
    """Return the seconds that `call` takes, and the most that it allocates, in MB."""
    start = time.perf_counter()
    call()
    seconds = time.perf_counter() - start
    tracemalloc.start()
    call()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return seconds, peak / 1e6


def interactions():
    trips = with_response(table(1_900_000, 23)).rename(columns={"y": "fare"})
    for rows in (190_000, 1_900_000):
        seconds, peak = measured(lambda rows=rows: sd.pcr("fare ~ .^2", trips[:rows], scale=True))
        print(f"pcr('fare ~ .^2'), {rows:,} x 276: {seconds:.2f} s, {peak:.0f} MB above the input")


def sparse():
    x = word_counts(100_000, 50_000)
    seconds, peak = measured(lambda: sd.prcomp(x, rank=20).scores)
    print(f"prcomp(rank=20), {x.nnz:,} word counts: {seconds:.2f} s, {peak:.0f} MB above the input")


@contextmanager
def watched(pids):
    """Yield a list that ends up with each process's peak resident memory, in MB."""
    peaks, done = [0] * len(pids), threading.Event()

    def watch():
        while not done.wait(0.05):
            for i, pid in enumerate(pids):
                with suppress(psutil.NoSuchProcess):
                    peaks[i] = max(peaks[i], round(psutil.Process(pid).memory_info().rss / 1e6))

    thread = threading.Thread(target=watch)
    thread.start()
    try:
        yield peaks
    finally:
        done.set()
        thread.join()


def logged_read(path, log):
    with open(log, "a") as file:
        file.write(".")
    return pd.read_parquet(path)


def on_cluster(fit, module, memory):
    """Return the seconds that `fit` takes on two new workers, and their peak memory."""
    from distributed import Client, LocalCluster

    options = {"host": "127.0.0.1", "dashboard_address": "127.0.0.1:0", "silence_logs": 50}
    cluster = LocalCluster(n_workers=2, threads_per_worker=1, memory_limit=memory, **options)
    with cluster, Client(cluster) as client:
        client.run(lambda: __import__(module) and None)
        with watched(list(client.run(os.getpid).values())) as peaks:
            start = time.perf_counter()
            fit()
            return time.perf_counter() - start, peaks


def parquet(files=4 * 2 * WORKER_MEMORY // (8 * COLUMNS * FILE_ROWS)):
    """Fit a folder four times the size of both workers' memory limits together."""
    from dask_ml.decomposition import PCA
    from sklearn.decomposition import IncrementalPCA

    with tempfile.TemporaryDirectory() as folder:
        base, rng = table(FILE_ROWS, COLUMNS), np.random.default_rng(0)
        paths, log = [Path(folder, f"{i:03}.parquet") for i in range(files)], Path(folder, "log")
        for path in paths:
            (base + rng.standard_normal(base.shape)).to_parquet(path, use_dictionary=False)
        size = sum(path.stat().st_size for path in paths) / 1e9
        print(f"{files * FILE_ROWS:,} x {COLUMNS}, {size:.1f} GB")
        data = dd.from_map(logged_read, paths, log=log, meta=base[:0])
        some = data.partitions[: files // 5]

        def report(name, fit, table, memory, module="statdr.design.distributed"):
            log.write_text("")
            seconds, peaks = on_cluster(lambda: fit(table), module, memory)
            passes = len(log.read_text()) / table.npartitions
            print(f"{name}: {seconds:.1f} s, {passes:g} passes, peaks {peaks} MB", flush=True)

        def pca(table):
            return sd.prcomp("~ .", table, rank=5)

        def pcr(table):
            return sd.pcr("x0 ~ .", table, ncomp="cv").summary()

        def dask_ml(table):
            lengths = [FILE_ROWS] * table.npartitions
            return PCA(5, svd_solver="full").fit(table.to_dask_array(lengths=lengths))

        report("prcomp(rank=5)", pca, data, WORKER_MEMORY)
        report("pcr, 10-fold, with summary", pcr, data, WORKER_MEMORY)
        # dask-ml does not finish within the limit, so compare on a fifth of the files without one.
        report("a fifth, prcomp(rank=5)", pca, some, 0)
        report("a fifth, dask-ml's exact PCA(5)", dask_ml, some, 0, "dask_ml.decomposition")
        start, peer = time.perf_counter(), IncrementalPCA(5)
        for path in paths:
            peer.partial_fit(pd.read_parquet(path))
        print(f"scikit-learn IncrementalPCA(5): {time.perf_counter() - start:.1f} s, 1 pass")


if __name__ == "__main__":
    for name in sys.argv[1:] or ["interactions", "sparse", "parquet"]:
        {"interactions": interactions, "sparse": sparse, "parquet": parquet}[name]()
