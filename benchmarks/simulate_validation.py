"""What leaks do to an error rate, and what rebalancing does to a probability."""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.neighbors import KNeighborsClassifier, NearestCentroid

import statdr as sd


def noise(n, p, cases, seed):
    X = pd.DataFrame(np.random.default_rng(seed).standard_normal((n, p))).add_prefix("x")
    return X, pd.Series(np.arange(n) < cases)


def screening(seed):
    X, y = noise(120, 5000, 60, seed)
    inside = sd.cross_validate(NearestCentroid(), "y ~ .", X.assign(y=y), steps=[sd.screen(100)])
    chosen = sd.screen(100).fit(X, y).transform(X)
    first = sd.cross_validate(NearestCentroid(), "y ~ .", chosen.assign(y=y))
    return inside.metrics["error"], first.metrics["error"]


def smote(seed):
    X, y = noise(400, 10, 40, seed)
    step, model = sd.rebalance("smote"), KNeighborsClassifier()
    inside = sd.cross_validate(model, "y ~ .", X.assign(y=y), steps=[step])
    X, y = step.resample(X, y)
    return inside.metrics["auc"], sd.cross_validate(model, "y ~ .", X.assign(y=y)).metrics["auc"]


def main():
    print("| On noise, mean of 20 seeds | As a step | Done first |\n|---|--:|--:|")
    for name, run in (("Error after screening", screening), ("AUC after SMOTE", smote)):
        inside, first = np.mean([run(seed) for seed in range(20)], axis=0)
        print(f"| {name} | {inside:.3f} | {first:.3f} |")
    print("\n| Model | Rebalancing | Mean risk | Threshold | Recall | AUC | Brier score |")
    print("|---|---|--:|--:|--:|--:|--:|")
    models = {
        "Logistic": (sd.glm, {"family": "binomial"}),
        "Forest": (RandomForestClassifier(50), {}),
    }
    for name, (fit, options) in models.items():
        for method in ("none", "under", "over", "cluster", "smote"):
            steps = [] if method == "none" else [sd.rebalance(method)]
            cv = sd.cross_validate(
                fit, "default ~ .", sd.data("Default"), steps=steps, folds=5, **options
            )
            m = cv.metrics
            print(
                f"| {name} | {method} | {m['mean_probability']:.2%} | {cv.threshold:.3f} | "
                f"{m['sensitivity']:.2f} | {m['auc']:.3f} | {m['brier']:.4f} |"
            )


if __name__ == "__main__":
    main()
