"""The result of ``cross_validate``."""

import textwrap
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd

from statdr.base.caching import cached_property
from statdr.base.checks import counted, one_of
from statdr.base.result import Result
from statdr.design import Rows
from statdr.design.frames import appended, as_frame
from statdr.tables import Summary, Table, fixed, significant
from statdr.validation.calibration import Correction
from statdr.validation.chain import Chain, labelled
from statdr.validation.confusion import Confusion, confusion
from statdr.validation.metrics import HeldOut
from statdr.validation.outcomes import position
from statdr.validation.output import Output
from statdr.validation.procedure import INNER_FOLDS, Final
from statdr.validation.roc import Roc, roc

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_PLOTTED = ("rmse", "mae", "error", "auc", "sensitivity", "specificity", "precision")


class About(NamedTuple):
    """What was validated, in words."""

    formula: str
    response: Any
    chain: tuple[str, ...]
    folds: str
    grouped: bool


@dataclass(frozen=True, eq=False, repr=False)
class CrossValidation(Result):
    """Held-out predictions, and how good they are."""

    _repeats: tuple[HeldOut, ...]
    _corrections: list[Correction]
    _rows: Rows
    _about: About
    _final: Final

    @property
    def classes(self) -> pd.Index | None:
        """The response's levels, or None in regression. Of two, the second is the positive."""
        return self._repeats[0].classes

    @property
    def final(self) -> Chain:
        """The whole chain fitted to all rows, ready to predict."""
        return self._final.chain()

    @cached_property
    def predictions(self) -> Any:
        """Each row's held-out prediction, averaged over the repeats.

        A Series of numbers or of the second class's probability; a DataFrame for more classes; or
        the classes themselves, if the classifier has no probabilities.
        """
        return labelled(self._averaged, self._rows, self.classes, self._about.response)

    @property
    def predicted_classes(self) -> pd.Series:
        """The class predicted for each held-out row, by a vote of the repeats."""
        if self.classes is None:
            raise AttributeError("A regression predicts no classes: use predictions.")
        output = Output(self._averaged.point)
        return labelled(output, self._rows, self.classes, self._about.response)

    @property
    def folds(self) -> pd.DataFrame:
        """The fold that held each row out, counting from 1, with a column for each repeat."""
        numbers = np.column_stack([held.folds.astype(int) + 1 for held in self._repeats])
        return self._rows.label(numbers, pd.RangeIndex(1, len(self._repeats) + 1, name="repeat"))

    @cached_property
    def metrics(self) -> pd.Series:
        """Over all held-out rows, averaged over the repeats. AUC is a mean over the folds."""
        return _average([held.measures() for held in self._repeats], "estimate")

    @cached_property
    def baseline(self) -> pd.Series:
        """The metrics of predicting the training mean, or the commonest class, for every row."""
        found = _average([held.uninformed().measures() for held in self._repeats], "baseline")
        found["auc"] = 0.5
        return found[self.metrics.index]

    @cached_property
    def fold_metrics(self) -> pd.DataFrame:
        """The metrics of each fold, NaN where its rows leave one undefined."""
        found = {
            (repeat + 1, fold + 1): part.measures()
            for repeat, held in enumerate(self._repeats)
            for fold, part in enumerate(held.by_fold())
        }
        return pd.DataFrame.from_dict(found, orient="index").rename_axis(["repeat", "fold"])

    @property
    def threshold(self) -> float | None:
        """The probability above which the second of two classes is predicted, averaged by fold."""
        if self.classes is None or len(self.classes) > 2 or not self._averaged.probabilities:
            return None
        return float(np.mean([found.threshold for found in self._corrections] or 0.5))

    def confusion(self, *, positive: Any = None) -> Confusion:
        """Cross the true classes with `predicted_classes`, counting each row once."""
        predicted = pd.Categorical.from_codes(self._averaged.point, self._classes("confusion"))
        return confusion(self._actual, predicted, positive=positive)

    def roc(self, *, positive: Any = None) -> Roc:
        """Return the ROC curve of all folds' scores together, counting each row once."""
        classes, (point, scores, _) = self._classes("roc"), self._averaged
        if positive is None and len(classes) > 2:
            raise ValueError("With more than two classes, name one as positive.")
        code = 1 if positive is None else position(positive, classes, "positive")
        score = (point == code).astype(float) if scores is None else scores[:, code]
        return roc(self._actual, score, positive=classes[code])

    def tidy(self) -> pd.DataFrame:
        """Return each metric, its baseline, and its spread over the folds."""
        return self._table.rename_axis("metric").reset_index()

    def glance(self) -> pd.DataFrame:
        """Return the metrics, and the numbers of rows, folds and repeats, as one row."""
        sizes = {"nobs": len(self._rows), "folds": self._count, "repeats": len(self._repeats)}
        return pd.DataFrame([self.metrics.to_dict() | sizes])

    def augment(self, data: Any) -> pd.DataFrame:
        """Return the table that was validated, with its held-out predictions.

        They are ``.fitted``, with ``.resid`` in regression and ``.class`` in classification.
        """
        frame, rows = as_frame(data), self._rows
        if not frame.index.equals(rows.source):
            raise ValueError(
                "augment needs the rows that were validated, in their order. For other rows use "
                "final.predict."
            )
        if len(np.unique(rows.positions)) < len(rows):
            raise ValueError("subset repeated some rows, so they have no single prediction.")
        numbered = Rows(pd.RangeIndex(len(frame)), kept=rows.positions, pad=True)
        fitted = labelled(self._averaged, numbered, self.classes, ".fitted")
        added = fitted.to_frame() if fitted.ndim == 1 else fitted.add_prefix(".fitted")
        point = self._averaged.point
        if self.classes is None:
            added[".resid"] = numbered.label(self._repeats[0].target - point)
        else:
            added[".class"] = labelled(Output(point), numbered, self.classes, None)
        return appended(frame, added)

    def summary(self) -> Summary:
        """Return the chain, the folds, the metrics beside their baseline, and any threshold."""
        about, table = self._about, self._table
        formula = textwrap.shorten(about.formula, 200, placeholder=" ...")
        head = f"Cross-validation of {formula}\nFitted in each fold: {', then '.join(about.chain)}"
        shown = table if self._count < len(self._rows) else table[["estimate", "baseline"]]
        if self.classes is None:  # The metrics differ in their units, so each has its own format.
            shown = shown.apply(lambda row: pd.Series(significant()([*row]), row.index), axis=1)
        return Summary(
            f"{head}\n{self._folds_text().capitalize()}; {self._rows.describe()}",
            Table("metrics", table, "Held-out rows:", fixed(4), shown=shown),
            " ".join(self._notes()),
            self._correction_text(),
        )

    def plot(self, metrics: Any = None, *, ax: "Axes | None" = None) -> "Axes":
        """Draw each fold's value of some metrics, with the estimate and the baseline.

        Parameters
        ----------
        metrics : str or list of str, optional
            By default RMSE and MAE, or the error, AUC, sensitivity, specificity and precision.
        ax : Axes, optional
            Where to draw.
        """
        from statdr.plots.folds import draw_folds

        known = self.metrics.index.tolist()
        wanted = [name for name in _PLOTTED if name in known] if metrics is None else metrics
        names = [one_of("metrics", name, known) for name in np.atleast_1d(wanted).tolist()]
        return draw_folds(
            self.fold_metrics[names],
            self.metrics[names],
            self.baseline[names],
            xlabel=f"Held-out rows of {self._about.response}",
            title=self._folds_text().capitalize(),
            ax=ax,
        )

    def __repr__(self) -> str:
        names = ["rmse", "r2"] if self.classes is None else ["error", "auc"]
        values = ", ".join(f"{name} {self.metrics[name]:.4g}" for name in names)
        return f"<Cross-validation of {self._about.chain[-1]}, {self._folds_text()}: {values}>"

    @cached_property
    def _averaged(self) -> Output:
        outputs = [held.output for held in self._repeats]
        points = np.array([output.point for output in outputs])
        if self.classes is None:
            return Output(points.mean(axis=0))
        votes = np.array([np.sum(points == code, axis=0) for code in range(len(self.classes))])
        votes = 2 * votes + (points[0] == np.arange(len(votes))[:, None])  # Ties go to the first.
        scores = [output.scores for output in outputs if output.scores is not None]
        if len(scores) < len(outputs):
            return Output(votes.argmax(axis=0))
        return Output(votes.argmax(axis=0), np.mean(scores, axis=0), outputs[0].probabilities)

    @property
    def _actual(self) -> pd.Categorical:
        return pd.Categorical.from_codes(self._repeats[0].target, self.classes)

    @property
    def _count(self) -> int:
        return int(self._repeats[0].folds.max()) + 1

    @property
    def _table(self) -> pd.DataFrame:
        spread = self.fold_metrics.agg(["std", "min", "max"]).T
        spread.columns = ["fold_sd", "fold_min", "fold_max"]
        return pd.concat([self.metrics, self.baseline, spread], axis=1)

    def _classes(self, method: str) -> pd.Index:
        if self.classes is None:
            raise ValueError(f"{method} is for classification, and this is a regression.")
        return self.classes

    def _folds_text(self) -> str:
        text = (
            f"{self._count:,} {self._about.folds} folds{' of whole groups' * self._about.grouped}"
        )
        if self._count == len(self._rows):
            text = "leave-one-out"
        return text + f", repeated {len(self._repeats)} times" * (len(self._repeats) > 1)

    def _notes(self) -> list[str]:
        held, classes = self._repeats[0], self.classes
        notes = ["The metrics are weighted."] if np.ptp(held.mass) else []
        if classes is None:
            return [*notes, "The baseline predicts the training mean."]
        if len(classes) == 2:
            share = np.average(held.target, weights=held.mass)
            notes.append(f"Positive class: {classes[1]} ({share:.2%} of rows).")
        else:
            notes.append(f"AUC and sensitivity to F1 are means over the {len(classes)} classes.")
        notes.append("The baseline predicts the commonest class.")
        if held.output.scores is None:
            notes.append("The classifier gives only labels, so AUC is that of its labels.")
        if not all(map(held.ranks_within_folds, range(len(classes)))):
            notes.append("Folds lack a class, so AUC pools them, which biases it downwards.")
        return notes

    def _correction_text(self) -> str | None:
        if not self._corrections or self.classes is None or not self._averaged.probabilities:
            return None
        how = "shifting the odds"
        if any(found.calibrated for found in self._corrections):
            how = f"calibrating on {counted(INNER_FOLDS, 'inner fold')} that were not resampled"
        text = (
            f"After rebalancing, probabilities were brought back to the true prevalence by {how}."
        )
        if len(self.classes) > 2:
            return f"{text} The class predicted is the likeliest before that correction."
        each = [found.threshold for found in self._corrections]
        return (
            f"{text} The decision threshold moved with them, from 0.5 to {self.threshold:.3g} "
            f"({min(each):.3g} to {max(each):.3g} over the folds)."
        )


def _average(measures: list[dict[str, float]], name: str) -> pd.Series:
    return pd.DataFrame(measures).mean().rename(name)
