"""Summaries, and their text, HTML and LaTeX forms."""

from statdr.tables.numbers import fixed, p_values, significant
from statdr.tables.summary import Summary
from statdr.tables.table import Table, coefficient_table

__all__ = ["Summary", "Table", "coefficient_table", "fixed", "p_values", "significant"]
