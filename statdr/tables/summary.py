"""What every ``summary()`` returns."""

import html
import textwrap

import pandas as pd

from statdr.base.checks import suggestion
from statdr.tables.table import WIDTH, Table, latex_text


class Summary:
    """Paragraphs and tables, which print as text, show as HTML in a notebook, and give LaTeX.

    The tables are DataFrames of unrounded values: ``summary.tables`` has them all, and
    ``summary.importance`` or ``summary["importance"]`` gives one.

    Parameters
    ----------
    *blocks : str, Table or None
        In order. Empty ones are skipped.
    """

    def __init__(self, *blocks: str | Table | None) -> None:
        self._blocks = tuple(block for block in blocks if block)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        """The tables, by name."""
        return {b.name: b.frame.copy(deep=False) for b in self._blocks if isinstance(b, Table)}

    def __getitem__(self, name: str) -> pd.DataFrame:
        return self.tables[name]

    def __getattr__(self, name: str) -> pd.DataFrame:
        tables = {} if name.startswith("_") else self.tables
        if name not in tables:
            raise AttributeError(f"This summary has no table {name!r}.{suggestion(name, tables)}")
        return tables[name]

    def __repr__(self) -> str:
        return "\n\n".join(b.text() if isinstance(b, Table) else _wrap(b) for b in self._blocks)

    def to_html(self) -> str:
        """Return the summary as HTML."""
        parts = (
            b.html()
            if isinstance(b, Table)
            else "<p>" + html.escape(b).replace("\n", "<br>") + "</p>"
            for b in self._blocks
        )
        return "<div>\n" + "\n".join(parts) + "\n</div>"

    _repr_html_ = to_html

    def to_latex(self) -> str:
        """Return the summary as LaTeX, to go in the body of a document."""
        parts = (
            b.latex() if isinstance(b, Table) else "\n\n".join(map(latex_text, b.splitlines()))
            for b in self._blocks
        )
        return "\n\n\\medskip\n".join(parts) + "\n"


def _wrap(text: str) -> str:
    lines = (textwrap.fill(line, WIDTH, break_on_hyphens=False) for line in text.splitlines())
    return "\n".join(lines)
