"""Awkward but ordinary tables give the right answer, or an error that names the cause."""

import numpy as np
import pandas as pd
import pytest

import statdr as sd
from tests.everywhere.functions import EXCUSED, FUNCTIONS, every, plain, table
from tests.support import assert_close

REFUSAL = (ValueError, TypeError)
predicting = pytest.mark.parametrize(
    "f", [f for f in FUNCTIONS if f.rows and f.name != "mca"], ids=lambda f: f.name
)


def with_groups():
    return table().assign(g=np.resize(["low", "top"], 24))


def test_every_public_function_is_listed_or_excused():
    assert sorted([f.name for f in FUNCTIONS] + list(EXCUSED)) == sorted(sd.__all__)


@every()
@pytest.mark.parametrize("units", [1e-12, 1e12])
def test_extreme_units(f, units):
    f.agree(f(table() * units), plain(f), units)


@every("shifts")
def test_a_large_offset(f):
    offsets = np.array([0, 1e9, 1e9, 1e9, 1e9])
    f.agree(f(table() + offsets), f(table() + offsets - offsets), tol=1e-5)


@every()
@pytest.mark.parametrize("dtype", ["float32", "Float64", "double[pyarrow]", "int16", "Int64"])
def test_numeric_dtypes(f, dtype):
    values = (table() * 1000).round()  # Squares of these overflow int16, and float32's digits.
    f.agree(f(values.astype(dtype)), f(values))


@every(without="named cut")
@pytest.mark.parametrize("dtype", [object, "str"])
def test_numbers_held_as_objects_or_text(f, dtype):
    data = table()
    if f.name == "procrustes":
        return f.agree(sd.procrustes(data.astype(dtype), data.rank()), plain(f))
    f.agree(f(data.astype({"d": dtype})), plain(f))


@every("formula")
def test_nullable_dtypes_with_missing_values(f):
    data = (with_groups() if f.has("factors") else table()).assign(flag=table()["d"].rank() % 2 > 0)
    nullable = data.convert_dtypes()
    nullable.loc["r3", "c"], data.loc["r3", "c"] = pd.NA, np.nan
    f.agree(f(nullable), f(data))


@every(without="named")
@pytest.mark.parametrize("names", [["class", "leaf area"], ["a-b", "I"], ["Intercept", 0]], ids=str)
def test_a_column_name_is_never_evaluated(f, names):
    f.agree(f(table().set_axis(["y", "a", "b", *names], axis=1)), plain(f))


@every(without="named cut")
@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda x: x.assign(d=x["d"].astype(str).where(x.index != "r2", "?")), r"'d'.*'\?'"),
        (lambda x: x.assign(d=x["d"].map("{:.2f}".format).str.replace(".", ",")), "'d'.*decimal"),
        (lambda x: x.assign(d=x["d"].where(x.index != "r2", np.inf)), "(?=.*'d')(?=.*inf)"),
        (lambda x: x.assign(d=pd.date_range("2020", periods=24)), "'d'.*index"),
        (lambda x: x.assign(d=[f"id{i}" for i in range(24)]), "'d'.*index"),
        (lambda x: x.rename(columns={"d": "Unnamed: 0"}), "'Unnamed: 0'.*index"),
        (lambda x: x.rename(columns={"d": "c"}), "named 'c'"),
        (lambda x: x.iloc[:0], "rows"),
    ],
    ids=["stray", "commas", "inf", "dates", "labels", "saved index", "duplicate", "no rows"],
)
def test_a_spoilt_column_is_named(f, spoil, message):
    with pytest.raises(REFUSAL, match=message):
        f(spoil(table()))


@every("formula", without="factors")
def test_a_factor_where_numbers_are_needed(f):
    with pytest.raises(TypeError, match=r"'g'.*famd.*factor\(g\)"):
        f(with_groups())


@every("levels")
def test_a_few_codes_with_one_that_is_no_number_are_a_factor(f):
    codes = np.resize(["0", "1", "2", "3+"], 24)
    f.agree(f(table().assign(g=codes)), f(table().assign(g=pd.Categorical(codes))))


@every("factors")
def test_unused_levels_and_their_dtype_change_nothing(f):
    data = with_groups()
    spare = pd.Categorical(data["g"], ["absent", "low", "top"])
    f.agree(f(data.assign(g=spare)), f(data))


@every("formula")
def test_a_misspelt_column_gets_the_nearest(f):
    with pytest.raises(ValueError, match="Did you mean 'height'"):
        f(table().rename(columns={"d": "height"}), f.formula.replace(".", "(a + hieght)"))


@every("omits")
def test_repeated_row_labels_with_a_missing_value(f):
    data = table().set_axis(np.arange(24) // 2)
    data.iloc[1, 3] = np.nan
    fit = f(data)
    f.agree(fit, f(table().drop("r1")))
    if f.rows:
        predicted = pd.DataFrame(fit.predict(data))
        assert predicted.index.equals(data.index)
        assert predicted.isna().any(axis=1).tolist() == [i == 1 for i in range(24)]


@every("weights")
def test_weights_are_matched_by_label(f):
    weights = pd.Series(np.arange(24) % 3 + 1, table().index)
    expected = f(table(), weights=weights.to_numpy())
    f.agree(f(table(), weights=weights[::-1]), expected)
    f.agree(f(table().assign(w=weights), weights="w"), expected)


@every("formula", without="whole")
def test_a_subset_is_matched_by_label(f):
    data = table()
    middling = data[["a", "b"]].rank().max(axis=1).idxmin()  # No hole moves without this row.
    keep = data.index.to_series() != middling
    f.agree(f(data, subset=keep[::-1]), f(data[keep]))


@predicting
def test_new_rows_are_matched_by_name(f):
    data = with_groups() if f.has("factors") else table()
    fit = f(data)
    new = data.iloc[[4], ::-1].assign(extra="text")
    if "g" in new:
        new["g"] = pd.Categorical(new["g"], ["top", "low"])
    assert_close(np.ravel(fit.predict(new)), np.ravel(f.rows(fit).iloc[[4]]))


@predicting
def test_new_rows_that_cannot_be_placed(f):
    data = with_groups() if f.has("factors") else table()
    fit, c = f(data), data["c"]
    with pytest.raises(ValueError, match="'c'"):
        fit.predict(data.drop(columns=c.name))
    if "g" in data:
        with pytest.raises(ValueError, match="'unheard'"):
            fit.predict(data.assign(g="unheard"))


@predicting
def test_no_new_rows_give_no_predictions(f):
    assert len(plain(f).predict(table().iloc[:0])) == 0


@every(without="frame step rowless")
def test_augment_never_gives_a_row_anothers_values(f):
    fit, data = plain(f), table()
    if f.name == "softImpute":
        data = data.stack().rename("value").reset_index().iloc[:, :2]
    expected = fit.augment(data)
    if f.name in ("cross_validate", "rebalance"):
        with pytest.raises(ValueError, match="in their order"):
            fit.augment(data[::-1])
    else:
        pd.testing.assert_frame_equal(fit.augment(data[::-1])[::-1], expected, rtol=0, atol=1e-3)
