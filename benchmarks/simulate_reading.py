"""How often the choice of size, the bootstrap intervals and the outlier limits are right.

Arguments choose among "size", "intervals" and "limits".
"""

import sys

import numpy as np
import pandas as pd

import statdr as sd


def population(rng, p, strengths=(3, 2, 1.5), noise=None):
    """Return a matrix A such that normal rows times A have len(strengths) planted components."""
    axes = np.linalg.qr(rng.standard_normal((p, len(strengths))))[0].T
    signal = np.sqrt(p * np.array(strengths))[:, None] * axes
    return np.vstack([signal, np.diag(np.ones(p) if noise is None else noise)])


def rows(rng, n, mixing, df=None):
    shape = n, len(mixing)
    return (rng.standard_normal(shape) if df is None else rng.standard_t(df, shape)) @ mixing


def shares_of_two_axes(rng, shape=(10, 8)):
    """Return the cell probabilities of a table with two dimensions of association."""
    left, right = (
        np.linalg.qr(np.column_stack([np.ones(k), rng.uniform(size=(k, 2))]))[0][:, 1:] * k**0.5
        for k in shape
    )
    cells = 1 + (left * [0.14, 0.08]) @ right.T
    return cells / cells.sum()


def counts(rng, total, shares):
    return rng.multinomial(total, shares.ravel()).reshape(shares.shape)


def blocks(rng):
    """Return three groups of four related columns, among many that are related to nothing."""
    table = rng.standard_normal((200, 40))
    table[:, :12] += 2 * rng.standard_normal((200, 3)).repeat(4, axis=1)
    return table


def answers(rng, n):
    """Return twelve three-level items, four for each of three independent traits."""
    traits = rng.standard_normal((n, 3)).repeat(4, axis=1)
    agree = rng.random((n, 12)) < np.where(traits > 0, 0.85, 0.15)
    return pd.DataFrame(np.where(agree, "yes", rng.choice(["no", "unsure"], (n, 12))))


def size(runs=200):
    methods = ["parallel", "elbow", "kaiser", "gavish-donoho", "cv"]
    print(f"| Table | Rank | {' | '.join(methods)} |\n|---|--:|" + "--:|" * len(methods))

    def pca(n, p, scale=True, **options):
        return lambda rng: sd.prcomp(rows(rng, n, population(rng, p, **options)), scale=scale)

    for name, rank, fit in [
        ("200 x 20, scaled", 3, pca(200, 20)),
        ("200 x 20, unscaled", 3, pca(200, 20, False)),
        ("1,000 x 50, scaled", 3, pca(1000, 50)),
        ("50 x 200, scaled", 3, pca(50, 200)),
        ("200 x 20, scaled, weak", 3, pca(200, 20, strengths=(0.4, 0.3, 0.2))),
        ("200 x 20, scaled, one dominant", 3, pca(200, 20, strengths=(20, 2, 1))),
        ("200 x 40, scaled, 28 columns of noise", 3, lambda r: sd.prcomp(blocks(r), scale=True)),
        ("200 x 20, noise", 0, pca(200, 20, strengths=())),
        ("CA, 10 x 8, 20,000 counts", 2, lambda r: sd.ca(counts(r, 20_000, shares_of_two_axes(r)))),
        ("MCA, 500 x 12", 3, lambda rng: sd.mca(answers(rng, 500))),
    ]:
        rng, right = np.random.default_rng(1), {method: [] for method in methods}
        for _ in range(runs):
            found = fit(rng)
            for method in methods if isinstance(found, sd.pca.PCA) else methods[:3]:
                right[method].append(found.select_ncomp(method, seed=rng) == rank)
        cells = [f"{np.mean(hits):.1%}" if hits else "" for hits in right.values()]
        print(f"| {name} | {rank} | {' | '.join(cells)} |", flush=True)


def intervals(runs=200, nboot=300):
    print("| Table | Eigenvalues | Shares | Loadings | Called close |\n|---|--:|--:|--:|--:|")

    def pca(n, p, scale=False, df=None, strengths=(9, 3, 1)):
        mixing = population(np.random.default_rng(0), p, strengths)
        cov = mixing.T @ mixing * (1 if df is None else df / (df - 2))
        truth = sd.princomp(covmat=cov, cor=scale)
        return truth, 3, lambda rng: sd.prcomp(rows(rng, n, mixing, df), scale=scale)

    shares = shares_of_two_axes(np.random.default_rng(0))
    for name, (truth, k, fit) in {
        "100 x 6": pca(100, 6),
        "300 x 20, scaled": pca(300, 20, True),
        "300 x 10, t tails (8 df)": pca(300, 10, df=8),
        "CA, 10 x 8, 20,000 counts": (sd.ca(shares), 2, lambda r: sd.ca(counts(r, 20_000, shares))),
        "300 x 10, two equal": pca(300, 10, strengths=(9, 2, 2)),
    }.items():
        rng, found = np.random.default_rng(1), []
        values = truth.tidy("eigenvalues")["eigenvalue"][:k], truth.pve[:k]
        for _ in range(runs):
            result = fit(rng).align(truth.loadings.to_numpy()).bootstrap(nboot, ncomp=k, seed=rng)
            tables = result.eigenvalues, result.shares, result.loadings
            targets = map(np.ravel, (*values, truth.loadings.iloc[:, :k].T))
            covered = [
                np.mean((table.conf_low <= x) & (x <= table.conf_high))
                for table, x in zip(tables, targets, strict=True)
            ]
            found.append([*covered, bool(result.close)])
        print(f"| {name} | {' | '.join(f'{x:.1%}' for x in np.mean(found, axis=0))} |", flush=True)


def limits(runs=100):
    print("| Table | ncomp | New: T² | New: Q | Fitted: T² | Fitted: Q |\n|---|" + "--:|" * 5)
    for name, n, p, k, scale, noise, df in [
        ("50 x 10", 50, 10, 3, False, None, None),
        ("200 x 20, scaled", 200, 20, 3, True, None, None),
        ("2,000 x 50, scaled", 2000, 50, 3, True, None, None),
        ("50 x 300, scaled", 50, 300, 3, True, None, None),
        ("200 x 20, unequal noise", 200, 20, 3, False, np.geomspace(0.2, 2, 20), None),
        ("200 x 20, too few components", 200, 20, 2, True, None, None),
        ("200 x 20, too many components", 200, 20, 6, True, None, None),
        ("200 x 20, t tails (8 df)", 200, 20, 3, True, None, 8),
    ]:
        rng, rates = np.random.default_rng(1), []
        for _ in range(runs):
            mixing = population(rng, p, noise=noise)
            fit = sd.prcomp(rows(rng, n, mixing, df), scale=scale)
            results = (fit.outliers(new, ncomp=k) for new in (rows(rng, 1000, mixing, df), None))
            rates.append([r.table[f"{s}_outlier"].mean() for r in results for s in ("T2", "Q")])
        cells = " | ".join(f"{x:.2%}" for x in np.mean(rates, axis=0))
        print(f"| {name} | {k} | {cells} |", flush=True)


if __name__ == "__main__":
    for study in (size, intervals, limits):
        if study.__name__ in (sys.argv[1:] or [study.__name__]):
            study()
            print()
