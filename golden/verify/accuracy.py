"""How close the outputs come to the source's, and to the labels, and whether that is enough."""

from collections.abc import Sequence
from contextlib import suppress
from typing import NamedTuple

import numpy as np

from luci_interp.core import Array, InputError
from luci_interp.golden.analysis.bar import (
    LEAST_AGREEMENT,
    LEAST_DECIBELS_IN_FLOAT16,
    REASSURING_DECIBELS,
    SHARE_SLACK,
    Closeness,
    is_in_float16,
    is_poor,
    too_noisy,
)
from luci_interp.golden.analysis.choice import (
    FEWEST_CHOICES,
    Choices,
    choices_of,
    may_be_class_scores,
)
from luci_interp.golden.compare.comparison import Comparison, Target
from luci_interp.golden.data.labels import Labels
from luci_interp.golden.numerics.measure import Total
from luci_interp.golden.output.shares import percent
from luci_interp.golden.report.lossy import Accuracy, Flip
from luci_interp.golden.verify.options import Question

# A source this near to guessing was most likely given the wrong labels.
_NEAR_CHANCE = 1.5
_NO_CHOICE = "needs an output that has a class, or a row of class scores, for each sample"


class _Output(NamedTuple):
    target: Target
    total: Total
    closeness: Closeness


class Standing:
    """Of all the outputs, over all the samples."""

    def __init__(self, comparison: Comparison, totals: Sequence[Total], question: Question) -> None:
        self._comparison, self._bar = comparison, question.bar
        self.is_real = question.has_real_inputs
        self.warnings: list[str] = []
        self.is_held_to_float16 = (
            not self._bar.is_given
            and comparison.is_lossy
            and is_in_float16(comparison.source, comparison.converted)
        )
        labels = question.labels if isinstance(question.labels, Labels) else None
        measured = [
            (target, total)
            for target, total in zip(comparison.targets, totals)
            if not (target.is_scores or target.link.is_cache)
        ]
        self._outputs = [self._output(*pair) for pair in measured]
        is_asked = labels is not None or self._bar.min_top1 is not None
        if is_asked and not any(each.closeness.choices for each in self._outputs):
            self._take_one_for_a_choice()
        self._chosen = next((each for each in self._outputs if each.closeness.choices), None)
        if self.is_real and comparison.is_lossy and not (self._chosen or self._bar.is_given):
            self.warnings += filter(None, map(self._possible_choice, self._outputs))
        self.accuracy: Accuracy | None = None
        self._labels: Array | None = None
        is_comparable = all(not each.total.gross_failures for each in self._outputs)
        if self._bar.min_top1 is not None and self._chosen is None and is_comparable:
            raise InputError(f"{comparison.source.name}: --min-top1 {_NO_CHOICE}")
        if labels is not None and (is_comparable or self._chosen):
            try:
                self._compare_with(labels)
            except InputError as error:
                if labels.given is not None and is_comparable:
                    raise
                self.warnings.append(f"the labels are not used: {error}")

    @property
    def choices(self) -> Choices | None:
        return self._chosen and self._chosen.closeness.choices

    @property
    def worst_sqnr_db(self) -> float | None:
        figures = (each.closeness.sqnr_db for each in self._outputs)
        return min((each for each in figures if each is not None), default=None)

    @property
    def is_poor(self) -> bool:
        return any(is_poor(each.closeness) for each in self._outputs)

    @property
    def is_in_doubt(self) -> bool:
        """Whether the figures are too low to reassure, and yet cannot decide."""
        sqnr = self.worst_sqnr_db
        is_rough = sqnr is not None and sqnr < REASSURING_DECIBELS
        return not self.is_judged and (self.is_poor or is_rough)

    @property
    def is_judged(self) -> bool:
        """Whether the figures decide, as they cannot on generated inputs or on a few choices."""
        is_few = self.choices is not None and len(self.choices.source) < FEWEST_CHOICES
        return self._bar.is_given or (self.is_real and not is_few)

    def choices_of(self, target: Target) -> Choices | None:
        return next((e.closeness.choices for e in self._outputs if e.target is target), None)

    def shortfall(self, target: Target) -> str | None:
        """Why this output is not close enough, if it is not."""
        output = next(each for each in self._outputs if each.target is target)
        noisiest = output.total.least_sqnr_db
        if self.is_held_to_float16 and (
            missed := too_noisy(noisiest, LEAST_DECIBELS_IN_FLOAT16, "that float16 must keep")
        ):
            return f"{missed}, on its worst input"
        if self._bar.is_given:
            drop = self._drop() if output is self._chosen else None
            return drop or self._bar.missed(output.closeness)
        is_held = self.is_real and self._comparison.is_lossy
        return self._bar.missed(output.closeness) if is_held else None

    def flips(self) -> list[Flip]:
        choices = self.choices
        if not (self.is_real and self._chosen and choices):
            return []
        total, labels = self._chosen.total, self._labels
        names = [
            f"{name}[{row}]" if len(picks.golden) > 1 else name
            for name, picks in zip(total.pickers, total.picks)
            for row in range(len(picks.golden))
        ]
        return [
            Flip(
                names[at],
                int(choices.source[at]),
                int(choices.converted[at]),
                None if labels is None else int(labels[at]),
            )
            for at in np.flatnonzero(choices.source != choices.converted)
        ]

    def _output(self, target: Target, total: Total, is_said_to_be: bool = False) -> _Output:
        graph = self._comparison.source.graph
        choices = choices_of(graph, target.source.output, total.picks, is_said_to_be)
        return _Output(target, total, Closeness(total.sum.sqnr_db, total.sum.cosine, choices))

    def _possible_choice(self, output: _Output) -> str | None:
        """The scores of many classes, from an unsure model, look like an embedding."""
        graph, tensor = self._comparison.source.graph, output.target.source.output
        picks = output.total.picks
        choices = choices_of(graph, tensor, picks, is_said_to_be=True)
        if (
            choices is None
            or choices.agreement >= LEAST_AGREEMENT
            or len(choices.source) < FEWEST_CHOICES
            or picks[0].classes == 1
            or not may_be_class_scores(graph, tensor, picks[0].classes)
        ):
            return None
        return (
            f"if '{output.target.name}' holds class scores, judge it with --min-top1 or --labels: "
            f"its top choice is the source's in only {percent(choices.agreement)} of the samples"
        )

    def _take_one_for_a_choice(self) -> None:
        """The first with several scores, or else with one."""
        with suppress(ValueError):
            at = max(
                (at for at, each in enumerate(self._outputs) if each.total.picks),
                key=lambda at: self._outputs[at].total.picks[0].classes > 1,
            )
            self._outputs[at] = self._output(*self._outputs[at][:2], is_said_to_be=True)

    def _compare_with(self, labels: Labels) -> None:
        choices = self.choices
        if not (self._chosen and choices):
            raise InputError(f"{labels.origin}: a label {_NO_CHOICE}")
        total = self._chosen.total
        right = labels.of(total.pickers, [len(each.golden) for each in total.picks])
        if choices.classes is not None and right.max() >= choices.classes:
            raise InputError(
                f"{labels.origin}: has the class {right.max()}, but those of "
                f"'{self._chosen.target.name}' are 0 to {choices.classes - 1}"
            )
        if choices.classes and labels.counted_classes not in (None, choices.classes):
            raise InputError(
                f"{labels.origin}: has {labels.counted_classes} folders, but the model has "
                f"{choices.classes} classes; name each folder by its class's number"
            )
        self._labels = right
        self.accuracy = Accuracy(*(float(np.mean(each == right)) for each in choices[:2]))
        classes = choices.classes or int(right.max()) + 1
        if self.accuracy.source * classes < _NEAR_CHANCE and len(right) >= FEWEST_CHOICES:
            self.warnings.append(
                f"the source itself is right in only {percent(self.accuracy.source)} of the "
                "samples: are the labels in their order, and numbered as its classes are?"
            )

    def _drop(self) -> str | None:
        accuracy, most = self.accuracy, self._bar.max_accuracy_drop
        if accuracy is None or most is None:
            return None
        points = 100 * (accuracy.source - accuracy.converted)
        if points <= most + SHARE_SLACK:
            return None
        return f"loses {points:.3g} points of accuracy, over the {most:g} allowed"
