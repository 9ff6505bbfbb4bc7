"""A two-way table of counts, dense or sparse, from a user's table or formula."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from statdr.base.checks import counted, listing
from statdr.base.types import Array, Mask
from statdr.design import Design, make_design
from statdr.design.coding import CodedTerm
from statdr.design.columns import as_factor, clean, is_factor, is_logical, spelt
from statdr.design.frames import as_frame, plain_columns
from statdr.numerics.matrix import Matrix
from statdr.numerics.sparse import SparseMatrix
from statdr.numerics.threads import parallel_map

MOST_CODES = 20
"""Numbers with more distinct values than this look like measurements, not like categories."""


@dataclass(frozen=True, eq=False)
class Counts:
    """A labelled table. `values`, a NumPy or SciPy CSR array, may be the user's own memory."""

    values: Any
    rows: pd.Index
    columns: pd.Index
    dropped: int = 0

    @property
    def sparse(self) -> bool:
        """Whether `values` is a SciPy array."""
        return not isinstance(self.values, np.ndarray)

    @cached_property
    def margins(self) -> tuple[Array, Array]:
        """The sums of the rows and of the columns. Raises for a cell that is no count."""
        values = self.values
        if self.sparse:
            least, rows, columns = values.data.min(initial=0), values.sum(1), values.sum(0)
        else:
            least, rows, columns = _scan(values)
        if not (least >= 0 and np.isfinite(rows).all()):
            raise self._bad_cell()
        return rows, columns

    def transposed(self) -> "Counts":
        """Return the table with its rows as columns."""
        values = self.values.T.tocsr() if self.sparse else self.values.T
        return Counts(values, self.columns, self.rows, self.dropped)

    def part(self, rows: Mask, columns: Mask) -> "Counts":
        """Return some rows and columns."""
        if rows.all() and columns.all():
            return self
        values = self.values if rows.all() else self.values[rows]
        values = values if columns.all() else values[:, columns]
        return Counts(values, self.rows[rows], self.columns[columns], self.dropped)

    def line(self, position: int, axis: int) -> Array:
        """Return one row (`axis` 0) or one column."""
        values = self.values[:, [position]] if axis else self.values[[position]]
        return np.ravel(values.toarray() if self.sparse else values).astype(float)

    def profiles(self) -> Matrix:
        """Return a copy in which each row sums to 1. No row may be empty."""
        sums = self.margins[0]
        if self.sparse:
            values = self.values.copy()
            values.data /= np.repeat(sums, np.diff(values.indptr))
            return SparseMatrix(values)
        out = np.empty_like(self.values, dtype=float)
        parallel_map(
            lambda cut: np.divide(self.values[cut], sums[cut[0], None], out=out[cut]), _cuts(out)
        )
        return Matrix([out])

    def _bad_cell(self) -> ValueError:
        cells = self.values.tocoo() if self.sparse else self.values
        values = cells.data if self.sparse else cells
        bad = np.argwhere(~((values >= 0) & np.isfinite(values)))
        if not len(bad):
            return ValueError("The counts are too large to add up. Divide them by a constant.")
        first = tuple(bad[0])
        i, j = (cells.row[first], cells.col[first]) if self.sparse else first
        value = values[first]
        kind = "missing" if np.isnan(value) else "negative" if value < 0 else "infinite"
        cure = "Write 0 if nothing was counted." if kind == "missing" else "Correct it."
        return ValueError(
            f"The count in row {listing([self.rows[i]])}, column {listing([self.columns[j]])} is "
            f"{kind} ({value:g}). {cure}"
        )


def _cuts(values: np.ndarray) -> list[tuple[slice, slice]]:
    """Cut an array into cache-sized pieces that are contiguous in memory."""
    if values.strides[1] < values.strides[0]:
        return [(rows, slice(None)) for rows in Matrix([values]).blocks(1)]
    return [(slice(None), columns) for columns in Matrix([values.T]).blocks(1)]


def _scan(values: np.ndarray) -> tuple[float, Array, Array]:
    """Return the least cell, and the sums of the rows and of the columns, in one pass."""
    if values.strides[1] > values.strides[0]:
        least, columns, rows = _scan(values.T)
        return least, rows, columns
    rows, ones = np.empty(len(values)), np.ones(values.shape[1])

    def scan(cut: slice) -> tuple[float, Array]:
        block = values[cut].astype(float, copy=False)
        with np.errstate(all="ignore"):
            rows[cut] = block @ ones
            return block.min(initial=0), np.ones(len(block)) @ block

    found = parallel_map(scan, Matrix([values]).blocks(32))
    columns = sum((sums for _, sums in found), np.zeros(values.shape[1]))
    return np.min([least for least, _ in found], initial=0), rows, columns


def is_sparse(table: Any) -> bool:
    """Tell whether this is a SciPy sparse array, or a DataFrame with sparse columns."""
    if isinstance(table, pd.DataFrame):
        return any(isinstance(dtype, pd.SparseDtype) for dtype in set(table.dtypes.values))
    return hasattr(table, "tocsr")


def read_table(table: Any, *, subset: Any = None, na_action: str | None = None) -> Counts:
    """Return a user's two-way table. A sparse one stays sparse."""
    if is_sparse(table):
        if subset is not None or na_action not in (None, "fail"):
            raise ValueError(
                "With a sparse table, pick the rows first, not by subset or na_action."
            )
        return _read_sparse(table)
    frame = as_frame(table, "x", borrow=True)
    for position in np.flatnonzero(~plain_columns(frame)):
        name = frame.columns[position]
        values = clean(frame.iloc[:, position], name)
        if is_factor(values) and not is_logical(values):
            raise TypeError(
                f"Column {name!r} holds categories, not counts. If it labels the rows, make it the "
                f"index with data.set_index({name!r}). To cross-tabulate two columns write "
                'ca("~ a + b", data) or ca("Freq ~ a + b", data); for more, use mca.'
            )
    design = make_design(frame, factors="refuse", subset=subset, na_action=na_action)
    matrix = design.matrix
    whole = len(matrix.parts) == 1 and matrix.positions is None
    values = matrix.parts[0] if whole else matrix.read()
    return Counts(values, design.rows.index, design.columns, design.rows.dropped)


def _read_sparse(table: Any) -> Counts:
    from scipy import sparse

    if isinstance(table, pd.DataFrame):
        frame = as_frame(table, "x")
        rows, cells = zip(*(_stored(column, name) for name, column in frame.items()), strict=True)
        starts = np.cumsum([0, *map(len, rows)])
        values = sparse.csc_array((np.hstack(cells), np.hstack(rows), starts), shape=frame.shape)
        return Counts(sparse.csr_array(values, dtype=float), frame.index, frame.columns)
    if table.ndim != 2 or table.dtype.kind == "c":
        raise TypeError("A sparse table must have rows and columns of real numbers.")
    values = sparse.csr_array(table, dtype=float, copy=True)
    values.sum_duplicates()
    return Counts(values, *map(pd.RangeIndex, values.shape))


def _stored(column: pd.Series, name: Any) -> tuple[np.ndarray, np.ndarray]:
    """Return the positions and values of a column's cells that may be other than zero."""
    if column.dtype.kind not in "fiub":
        raise TypeError(f"Column {name!r} does not hold counts. Drop it, or make it the index.")
    array = column.array
    # pandas' from_spmatrix fills with NaN, though the cells that it leaves out were zero.
    if isinstance(array, pd.arrays.SparseArray) and not np.nan_to_num(array.fill_value):
        return array.sp_index.to_int_index().indices, array.sp_values
    values = column.to_numpy(dtype=float, na_value=np.nan)
    return np.flatnonzero(values), values[values != 0]


def cross_tabulate(formula: str, data: Any, **options: Any) -> tuple[Counts, Design]:
    """Count ``"~ a + b"``, or add up ``"Freq ~ a + b"``. `options` are `make_design`'s."""
    from scipy import sparse

    design = make_design(formula, data, response=None, factors="uncoded", **options)
    if len(design.recipe.layout) != 2 or design.offset is not None:
        raise ValueError(
            'ca needs one term for the rows and one for the columns, as in "~ a + b", '
            f'"Freq ~ a + b" or "~ a:b + c", and has {counted(len(design.recipe.layout), "term")}. '
            "For more variables use mca. If the data are a two-way table already, write ca(data)."
        )
    (i, rows), (j, columns) = (_levels(term, design) for term in design.recipe.layout)
    amounts, shape = _amounts(design), (len(rows), len(columns))
    if shape[0] * shape[1] <= 10 * len(i):  # Then the dense table is no larger than the data.
        cells = np.bincount(i * shape[1] + j, amounts, shape[0] * shape[1])
        values = cells.reshape(shape).astype(float)
    else:
        values = sparse.csr_array((np.ones(len(i)) if amounts is None else amounts, (i, j)), shape)
    return Counts(values, rows, columns, design.rows.dropped), design


def _amounts(design: Design) -> Array | None:
    """Return what each row adds to its cell, or None for 1."""
    response = design.response
    if response is None:
        return design.weights
    name, first = design.recipe.response and design.recipe.response.label, response.iloc[:, 0]
    if response.shape[1] > 1 or (is_factor(first) and not is_logical(first)):
        raise TypeError(
            f"The left side, {name!r}, must be one column of counts. To count rows, write both "
            'variables on the right, as in "~ a + b".'
        )
    amounts = first.to_numpy(dtype=float)
    if (negative := amounts < 0).any():
        row = design.frame.iloc[
            [design.rows.kept[negative][0] if design.rows.kept is not None else negative.argmax()]
        ]
        cell = ", ".join(f"{label} {listing(row[label])}" for label in design.recipe.inputs)
        raise ValueError(
            f"{name!r} is negative ({amounts[negative][0]:g}) in row {listing(row.index)} "
            f"({cell}). Correct it."
        )
    return amounts if design.weights is None else amounts * design.weights


def _levels(term: Any, design: Design) -> tuple[np.ndarray, pd.Index]:
    """Return each row's level of a term, and the levels' labels."""
    assert isinstance(term, CodedTerm)
    codes, labels = None, pd.Index([])
    for key, _ in term.factors:
        values, name = design.values[key], design.recipe.variables[key].label
        if not is_factor(values):
            values = _numbers_as_levels(values, name)
        own, levels = values.codes.astype(np.intp), values.categories
        if codes is None:
            codes, labels = own, levels
            continue
        codes, pairs = pd.factorize(codes * len(levels) + own, sort=True)
        labels = (
            labels[pairs // len(levels)].astype(str) + ":" + levels[pairs % len(levels)].astype(str)
        )
    assert codes is not None
    return codes, labels.rename(term.label)


def _numbers_as_levels(values: Array, name: Any) -> pd.Categorical:
    levels = as_factor(pd.Series(values[:, 0], copy=False))
    measured = len(levels.categories) > MOST_CODES and levels.categories.dtype.kind == "f"
    if measured or values.shape[1] > 1:
        raise measurements(name, len(levels.categories))
    return levels


def measurements(name: Any, distinct: int) -> ValueError:
    """Return the error for numbers where categories are needed."""
    return ValueError(
        f"{name!r} holds {distinct:,} different numbers, and this method needs categories. Use famd "
        f"for mixed columns, or group the values with pandas.cut. If they are categories, write "
        f"factor({spelt(name)}) or give the column the category dtype."
    )
