"""Plots of a fitted model against its data draw the numbers that the model gives."""

import numpy as np
import pandas as pd
import pytest

import statdr as sd
from tests.support import assert_close

CARS = sd.data("mtcars")


def test_effectplot_holds_the_other_columns_at_values_that_occur():
    fit = sd.lm("mpg ~ poly(wt, 2) + hp + factor(cyl)", CARS)
    dots, curve = fit.effectplot("wt").lines

    def expected(wt):
        return fit.predict(pd.DataFrame({"wt": wt, "hp": 123, "cyl": 6})).to_numpy()

    assert_close(curve.get_ydata(), expected(curve.get_xdata()))
    assert_close(dots.get_ydata(), expected(CARS["wt"].to_numpy()) + fit.residuals.to_numpy())
    assert fit.effectplot("cyl").lines[1].get_xdata().tolist() == [4, 6, 8]


def test_effectplot_with_nothing_held_draws_the_data():
    cars = CARS.assign(wt=CARS["wt"].mask(CARS["hp"] > 250))
    ax = sd.lm("mpg ~ wt * am", cars, na_action="exclude").effectplot("wt", by="am")
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["0", "1"]
    assert_close(ax.lines[2].get_xydata(), cars.query("am == 1")[["wt", "mpg"]].dropna().to_numpy())


def test_effectplot_of_a_factor_in_a_logistic_model():
    heart = sd.data("Heart")
    fit = sd.glm("AHD ~ ChestPain + MaxHR", heart, family="binomial")
    ax = fit.effectplot("ChestPain", by="MaxHR")
    levels = [text.get_text() for text in ax.get_xticklabels()]
    middle = fit.predict(pd.DataFrame({"ChestPain": levels, "MaxHR": heart["MaxHR"].median()}))
    assert (len(levels), len(ax.lines)) == (4, 3)
    assert_close(ax.lines[1].get_ydata(), middle.to_numpy())
    assert ax.get_ylabel() == "Probability of AHD = Yes"


@pytest.mark.parametrize(("variable", "by"), [("hp", None), ("wt", "wt"), ("wt", "mpg")])
def test_effectplot_names_the_columns_that_it_takes(variable, by):
    with pytest.raises(ValueError, match="predictors read: 'wt'"):
        sd.lm("mpg ~ wt", CARS).effectplot(variable, by=by)


def test_predplot_of_training_and_new_rows():
    hitters = sd.data("Hitters")
    fit = sd.plsr("log(Salary) ~ .", hitters.iloc[:200], ncomp=3, scale=True)
    assert_close(fit.predplot().lines[0].get_ydata(), fit.fitted.to_numpy())
    new = hitters.iloc[200:]
    expected = np.column_stack([np.log(new["Salary"]), fit.predict(new, ncomp=2)])
    assert_close(fit.predplot(new, ncomp=2).lines[0].get_xydata(), expected[new["Salary"].notna()])
    assert fit.predplot(new, color="League").get_legend().get_title().get_text() == "League"
    with pytest.raises(ValueError, match="numeric response"):
        sd.pcr("League ~ Hits + Runs", hitters, family="binomial").predplot()


def test_scores_and_loadings_of_a_regression():
    fit = sd.pcr("mpg ~ .", CARS, scale=True, ncomp=3)
    drawn = fit.scoreplot((1, 3)).lines[2].get_xydata()
    assert_close(drawn, fit.scores.to_numpy()[:, [0, 2]])
    widths = [bar.get_width() for bar in fit.loadingplot(2).patches]
    assert_close(np.sort(widths), np.sort(fit.loadings.iloc[:, 1]))


def test_imputed_cells_are_marked_and_lie_on_the_component():
    holes = CARS[["wt", "mpg"]].assign(mpg=CARS["mpg"].mask(np.arange(32) % 5 == 0))
    fit = sd.imputePCA(holes, ncp=1, method="EM", threshold=1e-12)
    seen, filled, line = fit.plot().lines
    assert_close(seen.get_xydata(), holes.dropna().to_numpy())
    assert_close(filled.get_xydata(), fit.completeObs[holes["mpg"].isna()].to_numpy())
    (x0, y0), (x1, y1) = line.get_xy1(), line.get_xy2()
    assert_close(filled.get_ydata(), y0 + (filled.get_xdata() - x0) * (y1 - y0) / (x1 - x0))


def test_the_imputation_plot_needs_two_numeric_columns():
    fit = sd.imputePCA(sd.data("ozone"), ncp=2)
    assert fit.plot(("T9", "maxO3")).get_ylabel() == "maxO3"
    with pytest.raises(ValueError, match="two numeric columns"):
        fit.plot(("T9", "vent"))


def test_the_names_of_paths_stay_at_their_lines_when_the_limits_change():
    fit = sd.pcr("mpg ~ wt + qsec", CARS, scale=True)
    ax = fit.coefplot(paths=True)
    ax.set_ylim(-20, 5)
    ends = fit.coef(standardized=True)
    for text in ax.texts:
        height = text.get_transform().transform(text.get_position())[1]
        assert_close(height, ax.transData.transform((0, ends[text.get_text()]))[1])
    assert len(ax.texts) == 2


def test_procrustes_draws_the_whole_map_from_its_landmarks():
    cities = sd.cmdscale(sd.data("UScitiesD"))
    landmarks = cities.points.iloc[:3]
    turn = sd.procrustes(-landmarks, landmarks)
    points, targets = turn.plot(newdata=cities).lines
    assert_close(points.get_xydata(), -cities.points.to_numpy())
    assert_close(targets.get_xydata(), -landmarks.to_numpy())
