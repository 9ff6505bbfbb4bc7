"""``count_terms``.

Variables that a formula always names together, as ``.`` or ``(a + b + c)`` do, are
interchangeable. So it is enough to know how many of each such class a term takes: ``.^23`` has 23
of these *shapes*, where it has eight million terms.
"""

import itertools
import math
from collections import Counter, defaultdict
from collections.abc import Collection, Hashable, Iterable
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import pandas as pd

from statdr.base.checks import counted
from statdr.base.result import Result
from statdr.design import make_design
from statdr.design.coding import PlainTerms
from statdr.design.expression import Expression
from statdr.design.frames import as_frame
from statdr.design.loading import as_loaded
from statdr.design.parser import Formula, Node, Token, parse
from statdr.design.terms import Expander, Source
from statdr.tables import Summary, Table


@dataclass(frozen=True, eq=False, repr=False)
class TermCount(Result):
    """The size of a model.

    Attributes
    ----------
    table : DataFrame
        The ``terms`` and ``columns`` of each order. The intercept has order 0.
    terms, columns : int
        The totals, with the intercept.
    nobs : int
        The number of complete rows.
    """

    table: pd.DataFrame
    terms: int
    columns: int
    nobs: int

    @property
    def identifiable(self) -> bool:
        """Whether there are at least as many rows as columns, which may still be aliased."""
        return self.columns <= self.nobs

    def tidy(self) -> pd.DataFrame:
        """Return `table`, with the order as a column."""
        return self.table.reset_index()

    def glance(self) -> pd.DataFrame:
        """Return the totals as one row."""
        sizes = {name: _exact([getattr(self, name)]) for name in ("terms", "columns", "nobs")}
        return pd.DataFrame(sizes).assign(identifiable=self.identifiable)

    def summary(self) -> Summary:
        """Report the counts, and whether the rows can identify them."""
        verdict = "are too few, so the model is unidentifiable. Use pcr or plsr, or fewer terms."
        if self.identifiable:
            verdict = (
                "can identify them, if no column is aliased, and leave "
                f"{counted(self.nobs - self.columns, 'residual degree')} of freedom."
            )
        return Summary(
            Table("orders", self.table, "By order:", lambda values: list(map(_size, values))),
            f"In all, {_size(self.terms)} terms make {_size(self.columns)} columns.\n"
            f"The {self.nobs:,} complete rows {verdict}",
        )

    def __repr__(self) -> str:
        return repr(self.summary())


def count_terms(formula: str, data: Any) -> TermCount:
    """Count a formula's terms and columns by order, without building them.

    Parameters
    ----------
    formula : str
        Such as ``"y ~ .^3"``. The response is optional.
    data : table
        It says what ``.`` stands for, how many levels each factor has, and how many rows there are.

    Returns
    -------
    TermCount

    Examples
    --------
    >>> sd.count_terms("mpg ~ .^2", sd.data("mtcars"))
    By order:
      terms columns
    0     1       1
    1    10      10
    2    45      45
    <BLANKLINE>
    In all, 56 terms make 56 columns.
    The 32 complete rows are too few, so the model is unidentifiable. Use pcr or plsr, or
    fewer terms.
    """
    if not isinstance(formula, str):
        raise TypeError(f'formula must be text such as "y ~ .^2", not a {type(formula).__name__}.')
    tree = parse(formula)
    algebra = _Shapes(tree, as_frame(as_loaded(data)))
    shapes, response = algebra.shapes(), bool(tree.response)
    design = make_design(algebra.main_effects(shapes), data, response=response)
    recipe, terms, columns = design.recipe, Counter[int](), Counter[int]()
    coded = {v.label for key, v in recipe.variables.items() if key >= 0 and v.levels is not None}
    widths = {label: run.stop - run.start for label, run in recipe.terms.items()}
    labels = [[getattr(v, "label", v) for v in members] for members in algebra.classes]
    factors = {c for c, members in enumerate(labels) if not coded.isdisjoint(members)}
    margins = (_less(shape, c) for shape in shapes for c, _ in shape if c in factors)
    if all(not margin or margin in shapes for margin in margins):
        most = max((k for shape in shapes for _, k in shape), default=0)
        ways = [_products((widths.get(v, 1) for v in members), most) for members in labels]
        picks = [_products([1] * len(members), most) for members in labels]
        for shape in shapes:
            order = sum(k for _, k in shape)
            terms[order] += math.prod(picks[c][k] for c, k in shape)
            columns[order] += math.prod(ways[c][k] for c, k in shape)
        if coded and not algebra.intercept:
            columns[1] += 1
    else:  # A factor without its margin is coded by the order of the terms, so list them.
        for term in make_design(formula, data, response=response).recipe.layout:
            order, count = (
                (1, len(term.names)) if isinstance(term, PlainTerms) else (len(term.factors), 1)
            )
            terms[order] += count
            columns[order] += len(term.names)
    if algebra.intercept:
        terms[0] = columns[0] = 1
    orders = sorted(terms)
    both = {"terms": terms, "columns": columns}
    table = pd.DataFrame({name: _exact([by[k] for k in orders]) for name, by in both.items()})
    table.index = pd.Index(orders, name="order")
    return TermCount(table, terms.total(), columns.total(), len(design.rows))


class _Shapes(Expander):
    """The algebra of formulas on shapes, which are sorted tuples of (class, how many of it)."""

    def __init__(self, formula: Formula, frame: pd.DataFrame) -> None:
        super().__init__(formula, frame, ())
        self.spellings: dict[Source, str] = {}
        self.groups: list[list[Source]] = []
        self.classes: list[list[Source]] = []
        self.members: dict[int, list[int]] = defaultdict(list)

    def shapes(self) -> Collection[Any]:
        """Return the shapes of the model's terms."""
        tree = self._grouped(self.formula.right)
        places: dict[Source, set[int]] = defaultdict(set)
        for number, group in enumerate(self.groups):
            for source in group:
                places[source].add(number)
        alike = defaultdict(list)
        for source, groups in places.items():
            alike[frozenset(groups), source == self.response, _is_offset(source)].append(source)
        self.classes = list(alike.values())
        for c, (numbers, _, _) in enumerate(alike):
            for number in numbers:
                self.members[number].append(c)
        offsets = {c for c, (_, _, offset) in enumerate(alike) if offset}
        own = {((c, 1),) for c, (_, response, _) in enumerate(alike) if response}
        found = self.terms(tree, adding=True).keys() - own
        return {shape for shape in found if offsets.isdisjoint(dict(shape))}

    def main_effects(self, shapes: Collection[Any]) -> str:
        """Return a formula that reads the same variables and rows, with no interactions."""
        used = {v for c in {c for shape in shapes for c, _ in shape} for v in self.classes[c]}
        dot = " + ." * (not used <= self.spellings.keys())
        signs = {v: "+" if v in used or _is_offset(v) else "-" for v in self.spellings}
        named = "".join(f" {signs[v]} {text}" for v, text in self.spellings.items())
        return f"{self._text(self.formula.response)} ~ 1{dot}{named}"

    def terms(self, node: Node, adding: bool) -> dict[Any, None]:
        if node.kind.startswith("group"):
            return {((c, 1),): None for c in self.members[int(node.kind[5:])]}
        return super().terms(node, adding)

    def _grouped(self, node: Node) -> Node:
        """Return the tree with each run of variables as one leaf, and ``a*b*c`` as a power."""
        if node.kind in ("variable", "dot"):
            return self._group([node])
        if node.kind == "chain" and len(node.tokens) == len(node.children):
            signs: list[Token] = []
            children: list[Node] = []
            pairs = zip(node.tokens, node.children, strict=True)
            for (_, flat), run in itertools.groupby(pairs, lambda p: (p[0].text, _is_plain(p[1]))):
                tokens, nodes = zip(*run, strict=True)
                signs += tokens[:1] if flat else tokens
                children += [self._group(nodes)] if flat else map(self._grouped, nodes)
            return Node("chain", tuple(signs), tuple(children))
        plain = [child for child in node.children if _is_plain(child)]
        if len(plain) > 1 and {token.text for token in node.tokens} == {"*"}:
            order = node.tokens[0]._replace(text=str(len(plain)))
            rest = [self._grouped(child) for child in node.children if not _is_plain(child)]
            power = Node("power", (order,), (self._group(plain),))
            return Node("chain", node.tokens[: len(rest)], (power, *rest))
        return replace(node, children=tuple(map(self._grouped, node.children)))

    def _group(self, nodes: Iterable[Node]) -> Node:
        named = {
            self.source(node.tokens): self._text(node.tokens) for node in nodes if _is_plain(node)
        }
        self.spellings |= named
        self.groups.append(list(named or self.dot))
        return Node(f"group{len(self.groups) - 1}", ())

    def _text(self, tokens: tuple[Token, ...]) -> str:
        return self.formula.text[tokens[0].start : tokens[-1].end] if tokens else ""

    def _union(self, terms: Iterable[Any]) -> Any:
        taken = sorted({c for shape in terms for c, _ in shape})
        return tuple((c, len(self.classes[c])) for c in taken)

    def _combine(self, left: Any, operator: Token, right: Any) -> dict[Any, None]:
        if operator.text == "%in%":
            return self._cross(left, [self._union(right)], operator)
        if operator.text == "/":
            return left | self._cross([self._union(left)], right, operator)
        return super()._combine(left, operator, right)

    def _cross(self, left: Any, right: Any, operator: Token) -> dict[Any, None]:
        self._allow(len(left) * len(right), operator)
        shapes: dict[Any, None] = {}
        for a, b in itertools.product(map(dict, left), map(dict, right)):
            choices = []
            for c in sorted(a | b):
                i, j = a.get(c, 0), b.get(c, 0)
                most = min(i + j, len(self.classes[c]))
                choices.append([(c, k) for k in range(max(i, j), most + 1)])
            self._allow(len(shapes) + math.prod(map(len, choices)), operator)
            shapes |= dict.fromkeys(itertools.product(*choices))
        return shapes

    def _power(self, base: Any, order: int, token: Token) -> dict[Any, None]:
        shapes, newest = dict(base), base
        for _ in range(order - 1):
            if not (newest := self._cross(newest, base, token).keys() - shapes.keys()):
                break
            shapes |= dict.fromkeys(newest)
        return shapes


def _is_plain(node: Node) -> bool:
    return node.kind == "variable"


def _is_offset(source: Hashable) -> bool:
    return isinstance(source, Expression) and source.is_offset


def _less(shape: Any, taken: int) -> Any:
    """Return the shape with one variable fewer from a class."""
    return tuple((c, k - (c == taken)) for c, k in shape if (c, k) != (taken, 1))


def _products(widths: Iterable[int], most: int) -> list[int]:
    """Return the columns of all interactions of 0 to `most` variables of these `widths`."""
    sums = [1]
    for width, count in Counter(widths).items():
        longer, ways = [0] * min(len(sums) + count, most + 1), 1
        for k in range(min(count, most) + 1):
            for j, earlier in enumerate(sums[: len(longer) - k]):
                longer[j + k] += earlier * ways
            ways = ways * width * (count - k) // (k + 1)
        sums = longer
    return sums


def _exact(counts: list[int]) -> pd.Series:
    return pd.Series(counts, dtype="int64" if sum(counts) < 2**63 else object)


def _size(count: int) -> str:
    return f"{count:,}" if count < 10**15 else f"{Decimal(count):.3e}"
