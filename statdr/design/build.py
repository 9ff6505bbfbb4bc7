"""Making a design from training data, and from new data by its recipe."""

from collections.abc import Collection, Hashable, Iterable, Mapping
from dataclasses import replace
from typing import Any, Literal

import numpy as np
import pandas as pd

from statdr.base.checks import counted, listing, one_of, warn
from statdr.base.types import Mask, Positions
from statdr.design import columns, frames
from statdr.design.coding import code_terms
from statdr.design.expression import Expression
from statdr.design.matrix import Design
from statdr.design.parser import FormulaError, parse
from statdr.design.recipe import RESPONSE, Recipe, columns_of
from statdr.design.rows import Rows
from statdr.design.scope import absent, misread
from statdr.design.terms import Expander, Source, Terms
from statdr.design.variables import Variable, as_numbers, is_missing, learn_variable
from statdr.numerics.matrix import Matrix


def make_design(
    x: Any,
    data: Any = None,
    *,
    weights: Any = None,
    subset: Any = None,
    na_action: str | None = None,
    response: bool | None = False,
    factors: Literal["contrasts", "indicators", "refuse"] = "contrasts",
    keep_missing: bool = False,
    reserved: Iterable[Hashable] = (),
    borrow: bool = False,
) -> Design:
    """Prepare a public function's first two arguments.

    Parameters
    ----------
    x, data, weights, subset, na_action
        As the user gave them. Rows of weight zero are left out.
    response : bool or None
        Whether a left-hand side is required (True), refused (False) or optional (None).
    factors : str
        Code factors by R's contrasts, by a column for each level, or refuse those that the
        formula does not wrap in ``factor()``, in which case logicals count as 0 and 1.
    keep_missing : bool
        Keep incomplete rows, with NaN in the matrix.
    reserved : iterable
        Further columns that ``.`` leaves out.
    borrow : bool
        Do not copy a NumPy array. The design must then not outlive the call.
    """
    is_formula = isinstance(x, str)
    if is_formula and data is None:
        raise TypeError("A formula needs its table as the second argument, data.")
    if not is_formula and (data is not None or response):
        raise TypeError(
            f'The first argument must be a formula such as "{"y " * bool(response)}~ .", with the '
            f"table second; it is a {type(x).__name__}."
        )
    action = ("omit" if is_formula else "fail") if na_action is None else na_action
    action = one_of("na_action", action, ("omit", "exclude", "fail"))
    frame = frames.as_frame(data if is_formula else x, "data" if is_formula else "x", borrow=borrow)
    if cause := misread(frame):
        _refuse_misread(frame, cause)
    reserved = [*reserved, *filter(frames.is_column_name, (weights, subset))]
    mass = None if weights is None else frames.row_weights(weights, frame)
    rows = Rows(frame.index, None if subset is None else frames.subset_rows(subset, frame))
    terms = _terms(x if is_formula else None, frame, reserved, response)

    sources = _sources(terms)
    inputs = _unique(
        label for key, s in sources.items() if key != RESPONSE for label in columns_of(s)
    )
    used = _unique([*inputs, *(columns_of(terms.response) if terms.response is not None else ())])
    extras, frame = frame, _pick(frame, used)
    if rows.chosen is not None:
        frame, mass = frame.take(rows.chosen), None if mass is None else mass[rows.chosen]
    expressions = [source for source in sources.values() if isinstance(source, Expression)]
    frame, categorical = _clean_training(frame, terms, sources, expressions, factors == "refuse")

    missing = _missing(frame, categorical, _tolerant(sources.values(), expressions))
    if keep_missing:
        missing = None
    if mass is not None and np.isnan(mass).any():
        missing = np.isnan(mass) if missing is None else missing | np.isnan(mass)
    crossed = {number for term in terms.terms if len(term) > 1 for number in term}
    coded = {
        key: source
        for key, source in sources.items()
        if key < 0 or key in crossed or source in categorical or isinstance(source, Expression)
    }
    for _ in range(2):  # Once more if a term such as log(x) made missing values of its own.
        if missing is not None and action == "fail":
            raise _missing_error(frame, missing)
        rows = _keep(rows, frame, missing, mass, pad=action == "exclude")
        learnt = {key: learn_variable(source, frame, rows.kept) for key, source in coded.items()}
        undefined = _undefined(learnt.values(), frame, rows, quiet=keep_missing)
        if undefined is None:
            break
        missing = undefined if missing is None else missing | undefined

    variables = {key: variable for key, (variable, _) in learnt.items()}
    values = {key: value for key, (_, value) in learnt.items()}
    for key, variable in variables.items():
        if key < RESPONSE and (variable.levels is not None or len(variable.suffixes) > 1):
            raise FormulaError(f"{variable.label} must be a single numeric column.")
        if factors == "refuse" and key >= 0 and variable.levels is not None:
            if columns.is_logical(values[key]):
                variables[key], values[key] = (
                    replace(variable, levels=None),
                    as_numbers(values[key]),
                )
            elif not isinstance(variable.source, Expression):
                raise _factor_error(variable.label)
    layout = code_terms(terms, variables, indicators=factors == "indicators")
    recipe = Recipe(
        x if is_formula else None,
        tuple(layout),
        variables,
        frame.columns[: len(inputs)] if len(inputs) < len(used) else frame.columns,
        frozenset(categorical),
        terms.intercept,
    )
    if not layout and not response:
        raise ValueError("There is no column to analyse.")
    kept_mass = mass if mass is None or rows.kept is None else mass[rows.kept]
    return Design(recipe, rows, frame, values, kept_mass, extras)


def apply_recipe(
    recipe: Recipe, newdata: Any, *, response: bool = False, keep_missing: bool = False
) -> Design:
    """Prepare new rows as the training rows were.

    Columns are matched by name, or by position if `newdata` is an array and the fit came from a
    table. Incomplete rows are left out of the design, and `Rows.label` gives them NaN.
    """
    if isinstance(newdata, pd.Series):
        newdata = newdata.to_frame().T.infer_objects()
    frame = frames.as_frame(newdata, "newdata", borrow=True)
    unlabelled = isinstance(newdata, np.ndarray | list) and isinstance(frame.columns, pd.RangeIndex)
    if unlabelled and recipe.formula is None:
        if frame.shape[1] != len(recipe.inputs):
            raise ValueError(
                f"newdata has {counted(frame.shape[1], 'column')}, but the fit has "
                f"{len(recipe.inputs):,}."
            )
        frame.columns = recipe.inputs
    variables = {k: v for k, v in recipe.variables.items() if response or k != RESPONSE}
    wanted = recipe.inputs
    if RESPONSE in variables:
        wanted = _unique([*wanted, *columns_of(variables[RESPONSE].source)])
    frame, categorical = _clean_new(_pick(frame, wanted, "new data"), recipe)
    sources = [variable.source for variable in variables.values()]
    expressions = [source for source in sources if isinstance(source, Expression)]
    plain = (name for term in recipe.layout if not hasattr(term, "factors") for name in term.names)
    missing = _missing(frame, categorical, _tolerant([*sources, *plain], expressions))
    rows = Rows(frame.index, pad=True)
    if missing is not None and not keep_missing:
        rows = replace(rows, kept=np.flatnonzero(~missing), dropped=int(missing.sum()))
    values = {key: variable.values(frame, rows.kept) for key, variable in variables.items()}
    for key, value in values.items():
        _refuse_infinite(variables[key], value, rows)
    return Design(replace(recipe, variables=variables) if response else recipe, rows, frame, values)


def _terms(
    formula: str | None, frame: pd.DataFrame, reserved: list[Hashable], response: bool | None
) -> Terms:
    terms = Expander(parse("~ ." if formula is None else formula), frame, reserved).expand()
    if response and terms.response is None:
        raise FormulaError('The formula needs a response on the left of "~", as in "y ~ .".')
    if response is False and terms.response is not None:
        raise FormulaError('This method has no response: write nothing before "~", as in "~ .".')
    if terms.offsets and not response:
        raise FormulaError("offset() has a meaning in regression only.")
    return terms


def _sources(terms: Terms) -> dict[int, Source]:
    """Return what must be read, by its key in `Recipe.variables`, in the order of the terms."""
    variables = terms.variables
    sources = {number: variables[number] for term in terms.terms for number in term}
    sources |= {RESPONSE - 1 - i: offset for i, offset in enumerate(terms.offsets)}
    return sources if terms.response is None else sources | {RESPONSE: terms.response}


def _unique(labels: Iterable[Hashable]) -> list[Hashable]:
    return list(dict.fromkeys(labels))


def _pick(frame: pd.DataFrame, labels: Any, table: str = "data") -> pd.DataFrame:
    """Return the columns `labels`, in that order."""
    own = frame.columns
    if own.equals(labels) if isinstance(labels, pd.Index) else own.tolist() == labels:
        return frame
    labels = pd.Index(labels, tupleize_cols=own.nlevels > 1)
    positions = own.get_indexer(labels)
    if np.any(positions < 0):
        trimmed = {str(label).strip(): i for i, label in enumerate(own)}
        for i in np.flatnonzero(positions < 0):
            if str(labels[i]).strip() not in trimmed:
                raise ValueError(absent(labels.tolist()[i], frame, table))
            positions[i] = trimmed[str(labels[i]).strip()]
        return frames.select(frame, positions).set_axis(labels, axis=1)
    return frames.select(frame, positions)


def _refuse_misread(frame: pd.DataFrame, cause: str) -> None:
    if not frames.plain_columns(frame)[0] or frame.shape[1] == 1 or frame.index.nlevels > 1:
        raise ValueError(f"The table's first column is {frame.columns[0]!r}.{cause}")


def _clean_training(
    frame: pd.DataFrame,
    terms: Terms,
    sources: Mapping[int, Source],
    expressions: list[Expression],
    numeric_only: bool,
) -> tuple[pd.DataFrame, set[Hashable]]:
    """Return the frame with every column numeric or categorical, and the names of the latter."""
    for name in terms.implied:
        if type(name) is str and name.startswith("Unnamed: ") and name in frame.columns:
            empty = frame[name].isna().all()
            raise columns.stray(name, "is empty" if empty else "has no name, like a saved index")
    awkward = np.flatnonzero(~frames.plain_columns(frame))
    categorical: set[Hashable] = set()
    if not len(awkward):
        return frame, categorical
    direct = set(sources.values())
    trusted = {name for e in expressions if e.trusts_text for name in e.columns} - direct
    cleaned = {}
    for position, name in zip(awkward, frame.columns[awkward].tolist(), strict=True):
        column = frame.iloc[:, position]
        if column.dtype.kind in "mM" and name not in direct:
            continue  # An expression may take a date apart.
        cleaned[position] = values = columns.clean(column, name, trusted=name in trusted)
        if name in terms.implied and name in direct:
            columns.check_implied(name, column, values)
        if columns.is_factor(values):
            categorical.add(name)
    return frames.replace_columns(frame, cleaned), categorical


def _clean_new(frame: pd.DataFrame, recipe: Recipe) -> tuple[pd.DataFrame, set[Hashable]]:
    categorical: set[Hashable] = set()
    cleaned = {}
    for position in np.flatnonzero(~frames.plain_columns(frame)):
        name, column = frame.columns[position], frame.iloc[:, position]
        if column.dtype.kind in "mM" and name not in recipe.terms:
            continue
        values = columns.clean(column, name, trusted=name in recipe.categorical)
        if columns.is_factor(values) and name not in recipe.categorical:
            try:
                values = np.append(values.categories.to_numpy(dtype=float), np.nan)[values.codes]
            except (TypeError, ValueError):
                raise TypeError(
                    f"Column {name!r} held numbers in the fit, but in the new data it holds "
                    f"{listing(values.categories, 3)}."
                ) from None
        cleaned[position] = values
        if columns.is_factor(values):
            categorical.add(name)
    return frames.replace_columns(frame, cleaned), categorical


def _tolerant(sources: Iterable[Source], expressions: list[Expression]) -> set[Hashable]:
    """Return the columns that are read only by expressions that deal with missing values."""
    tolerant = {name for e in expressions if e.sees_missing for name in e.columns}
    for source in sources if tolerant else ():
        if not (isinstance(source, Expression) and source.sees_missing):
            tolerant.difference_update(columns_of(source))
    return tolerant


def _missing(
    frame: pd.DataFrame, categorical: Collection[Hashable], tolerant: Collection[Hashable]
) -> Mask | None:
    """Tell which rows of a cleaned frame are incomplete, or None if none is."""
    plain = frames.plain_columns(frame)
    counts = ~frame.columns.isin(tolerant) if tolerant else np.ones_like(plain)
    masks = [np.asarray(pd.isna(frame.iloc[:, j].array)) for j in np.flatnonzero(counts & ~plain)]
    if np.any(plain & counts):
        numeric = frames.select(frame, np.flatnonzero(plain & counts))
        mask = frames.incomplete_rows(Matrix(frames.panels(numeric)), numeric.columns, frame.index)
        masks += [] if mask is None else [mask]
    missing = np.logical_or.reduce(masks) if masks else None
    return missing if missing is not None and missing.any() else None


def _keep(rows: Rows, frame: pd.DataFrame, missing: Mask | None, mass: Any, pad: bool) -> Rows:
    """Return the rows that are complete and have weight."""
    out = np.zeros(len(frame), dtype=bool) if missing is None else missing
    out = out if mass is None else out | (mass == 0)
    if out.all():
        why = "The table, or its subset, has no rows."
        if missing is not None:
            empty = frame.columns[frame.isna().all().to_numpy()]
            why = "Every row has a missing value. Fill them with imputePCA, or use fewer columns."
            if len(empty):
                why = f'Column {listing(empty)} is empty. Drop it, or write "- name" in a formula.'
        elif len(frame):
            why = "Every row has weight zero."
        raise ValueError(why)
    kept: Positions | None = np.flatnonzero(~out) if out.any() else None
    return replace(rows, kept=kept, dropped=0 if missing is None else int(missing.sum()), pad=pad)


def _undefined(
    learnt: Iterable[tuple[Variable, Any]], frame: pd.DataFrame, rows: Rows, *, quiet: bool
) -> Mask | None:
    """Tell in which of the frame's rows an expression is NaN, with a warning. Raise for inf."""
    undefined = np.zeros(len(frame), dtype=bool)
    for variable, values in learnt:
        _refuse_infinite(variable, values, rows)
        if quiet or not isinstance(variable.source, Expression):
            continue
        if len(where := np.flatnonzero(is_missing(values))):
            warn(
                f"{variable.label} is undefined in {counted(len(where), 'row')} "
                f"({listing(rows.index[where], 3)}), which count as missing."
            )
            undefined[where if rows.kept is None else rows.kept[where]] = True
    return undefined if undefined.any() else None


def _refuse_infinite(variable: Variable, values: Any, rows: Rows) -> None:
    if isinstance(variable.source, Expression) and not columns.is_factor(values):
        frames.incomplete_rows(Matrix([values]), [variable.label] * values.shape[1], rows.index)


def _missing_error(frame: pd.DataFrame, missing: Mask) -> ValueError:
    where = frame.columns[frame.isna().any().to_numpy()]
    place = f" in column {listing(where)}" if len(where) else ""
    return ValueError(
        f"There are missing values{place}, in {counted(int(missing.sum()), 'row')} "
        f"({listing(frame.index[missing], 3)}). Fill them with imputePCA, or drop those rows with "
        'na_action="omit".'
    )


def _factor_error(name: Hashable) -> TypeError:
    return TypeError(
        f"Column {name!r} holds categories, and this method needs numbers. Use famd for mixed "
        f'columns, leave it out by writing "- {columns.spelt(name)}" in a formula, or write '
        f"factor({columns.spelt(name)}) to analyse its dummy variables."
    )
