"""After rebalancing, probabilities are those of the true prevalence."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.formula.api as smf
from hypothesis import given
from hypothesis import strategies as st
from scipy.special import expit, logit, softmax
from sklearn.discriminant_analysis import LinearDiscriminantAnalysis
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import RidgeClassifier

import statdr as sd
from statdr.validation.calibration import Correction, fit_correction
from tests.support import assert_close, unpenalised_logistic

LOANS = sd.data("Default")


def rebalanced(fit, method, data=LOANS, formula="default ~ .", **options):
    return sd.cross_validate(fit, formula, data, steps=[sd.rebalance(method)], folds=3, **options)


@pytest.mark.parametrize("method", ["under", "over", "cluster", "smote"])
def test_logistic_risk_and_recall(method):
    cv = rebalanced(sd.glm, method, family="binomial")
    assert abs(cv.predictions.mean() - 0.0333) < 0.002
    assert cv.metrics["sensitivity"] > 0.8
    assert "shifting the odds" in " ".join(str(cv.summary()).split())
    assert f"{cv.threshold:.3g}" in str(cv.summary())
    risk, final = cv.final.predict(LOANS), cv.final
    assert np.array_equal(final.predict(LOANS, type="class") == "Yes", risk > final.threshold)
    assert_close(logit(risk), final.model.predict(design(), type="link") + logit(final.threshold))


def design():
    return LOANS.assign(**{"student[T.Yes]": 1.0 * (LOANS["student"] == "Yes")})


def test_oversampling_shifts_the_odds_by_about_the_prevalence():
    assert rebalanced(sd.glm, "over", family="binomial").threshold == pytest.approx(0.0333, 0.1)


@pytest.mark.parametrize("method", ["under", "smote"])
def test_forest_risk(method):
    cv = rebalanced(RandomForestClassifier(8), method)
    assert abs(cv.predictions.mean() - 0.0333) < 0.01
    assert cv.metrics["sensitivity"] > 0.5
    assert "calibrating on 3 inner folds" in " ".join(str(cv.summary()).split())
    flagged = cv.final.predict(LOANS) > cv.final.threshold * (1 + 1e-12)
    assert np.array_equal(cv.final.predict(LOANS, type="class") == "Yes", flagged)


def test_every_kind_of_logistic_fit_is_shifted_alike():
    data = LOANS.assign(default=1 * (LOANS["default"] == "Yes"), income=LOANS["income"] / 1e4)
    ours = rebalanced(sd.glm, "under", data, family="binomial").predictions
    for fit in (
        lambda f, d: smf.logit(f, d).fit(disp=0),
        unpenalised_logistic(tol=1e-10, random_state=0),
    ):
        assert_close(rebalanced(fit, "under", data).predictions, ours, 1e-4)


def test_calibration_is_logistic_regression_on_the_log_odds():
    rng = np.random.default_rng(0)
    p = rng.uniform(0.05, 0.95, 20_000)
    y = 1 * (rng.random(len(p)) < expit(-2 + 1.5 * logit(p)))
    both = np.column_stack([1 - p, p])
    found = fit_correction(both, y, np.ones(len(p)), Correction(np.zeros(2)), calibrate=True)
    frame = pd.DataFrame({"y": y, "x": np.log((p + 1e-3) / (1.001 - p))})
    assert_close(found(both)[:, 1], smf.logit("y ~ x", frame).fit(disp=0).predict(), 1e-3)


@given(st.integers(0, 999), st.integers(2, 4), st.floats(-30, 30), st.booleans())
def test_a_correction_matches_the_prevalence_and_keeps_the_order(seed, size, signal, calibrate):
    rng = np.random.default_rng(seed)
    y = np.append(np.arange(size), rng.binomial(size - 1, 0.1, 80))
    p = softmax(signal * np.eye(size)[y] + rng.normal(size=(len(y), size)), axis=1)
    mass = rng.uniform(0.5, 2, len(y))
    found = fit_correction(p, y, mass, Correction(np.zeros(size)), calibrate=calibrate)
    assert found.slope > 0
    assert_close(mass @ found(p), np.bincount(y, mass), 1e-4)


@pytest.mark.parametrize(
    ("fit", "options"), [(sd.glm, {"family": "multinomial"}), (LinearDiscriminantAnalysis(), {})]
)
def test_three_classes(fit, options):
    rng = np.random.default_rng(0)
    codes = np.repeat([0, 1, 2], [800, 150, 50])
    data = pd.DataFrame({"y": np.array(list("aBc"))[codes], "x": codes + rng.normal(size=1000)})
    cv = rebalanced(fit, "smote", data, "y ~ x", **options)
    assert_close(cv.predictions.mean(), [0.8, 0.15, 0.05], 0.01)
    assert cv.confusion().by_class.loc["c", "sensitivity"] > 0.5


def test_a_classifier_without_probabilities_keeps_its_decisions():
    cv = rebalanced(RidgeClassifier(), "under")
    assert cv.predictions.equals(cv.predicted_classes) and cv.threshold is None
    assert cv.metrics["auc"] > 0.9 and cv.metrics["sensitivity"] > 0.8
    assert "threshold" not in str(cv.summary())


@pytest.mark.parametrize("cases", [2, 3])
def test_very_few_minority_rows(cases):
    data = pd.DataFrame({"x": np.random.default_rng(0).normal(size=60), "y": np.arange(60) < cases})
    cv = rebalanced(RandomForestClassifier(3), "smote", data, "y ~ x")
    assert cv.predictions.between(0, 1).all()


def test_smote_makes_only_real_levels_of_an_ordered_factor():
    seen = []

    class Watch:
        def resample(self, X, y):
            seen.append(len(X.filter(like="band").drop_duplicates()))
            return X, y

    data = LOANS[:2000].assign(band=pd.qcut(LOANS["income"][:2000], 4))
    steps = [sd.rebalance("smote"), Watch()]
    sd.cross_validate(sd.glm, "default ~ band + balance", data, steps=steps, family="binomial")
    assert set(seen) == {4}
