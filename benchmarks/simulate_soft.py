"""How well softImpute's defaults predict unseen ratings; with "memory", ten million of them."""

import sys
import time
import tracemalloc

import numpy as np

import statdr as sd
from benchmarks.speed_soft import FORMULA, ratings

DESIGNS = [
    (3000, 200, 50, {"rank": 2, "noise": 0.3, "skew": 0}),
    (20_000, 2000, 500, {"rank": 3, "noise": 0.3}),
    (20_000, 500, 200, {"rank": 0, "noise": 0.8}),
    (100_000, 1000, 1700, {"rank": 10, "noise": 0.8}),
]


def errors(count, users, items, options, seed):
    data = ratings(count + count // 4, users, items, seed=seed, **options)
    train, test = data[:count], data[count:]
    fit, mean = sd.softImpute(FORMULA, train), train["rating"].mean()
    means = mean + sum(
        test[side].map(train.groupby(side)["rating"].mean() - mean).fillna(0)
        for side in ("user", "item")
    )
    return fit.rank, *(
        np.mean((test["rating"] - p) ** 2) ** 0.5 for p in (fit.predict(test), means)
    )


def accuracy(seeds=10):
    print("| Ratings | Matrix | True rank | Chosen | Noise | softImpute | Row and column means |")
    print("|--:|---|--:|--:|--:|--:|--:|")
    for count, users, items, options in DESIGNS:
        ranks, ours, means = np.transpose(
            [errors(count, users, items, options, seed) for seed in range(seeds)]
        )
        chosen = " to ".join(f"{rank:.0f}" for rank in sorted({ranks.min(), ranks.max()}))
        print(
            f"| {count:,} | {users:,} x {items:,} | {options['rank']} | {chosen} "
            f"| {options['noise']} | {ours.mean():.3f} | {means.mean():.3f} |"
        )


def memory():
    data = ratings(10_000_000, 200_000, 20_000)
    tracemalloc.start()
    start = time.process_time()
    fit = sd.softImpute(FORMULA, data)
    peak = tracemalloc.get_traced_memory()[1] + data.memory_usage().sum()
    print(fit.summary())
    print(f"{peak / 1e9:.2f} GB at most, table included; {time.process_time() - start:.0f} CPU s")


if __name__ == "__main__":
    memory() if sys.argv[1:] == ["memory"] else accuracy()
