"""What a run found, and the summaries that every format of report shows."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args

from luci_interp.core import InputError
from luci_interp.golden.conformance.cases import read_json
from luci_interp.golden.output.text import counted

FORMAT_VERSION = 1
Verdict = Literal["pass", "fail", "error", "unsupported"]
VERDICTS: tuple[Verdict, ...] = get_args(Verdict)
# The verdict of each case and backend in an earlier run.
Baseline = Mapping[tuple[str, str], Verdict]
_OPERATORS_NAMED = 3


@dataclass(frozen=True)
class Mismatch:
    output: str
    index: list[int]
    # As text, since JSON has no NaN.
    expected: str
    actual: str

    def __str__(self) -> str:
        return f"{self.output} at {self.index}: expected {self.expected}, got {self.actual}"


@dataclass(frozen=True)
class Result:
    name: str
    backend: str
    operators: Sequence[str]
    # Of the first input, then of the first output if that differs.
    type: str
    verdict: Verdict
    message: str = ""
    max_ulp: float | None = None
    max_steps: int | None = None
    mismatches: Sequence[Mismatch] = ()
    rerun: str = ""

    @property
    def is_bad(self) -> bool:
        return self.verdict in ("fail", "error")

    @property
    def subject(self) -> str:
        """Its operator. A case of several has a row of its own, as any of them may be at fault."""
        more = len(self.operators) - _OPERATORS_NAMED
        named = " + ".join(self.operators[:_OPERATORS_NAMED]) or "(none)"
        return f"{named} + {more} more" if more > 0 else named


class Tally:
    def __init__(self, results: Iterable[Result]) -> None:
        self.results = list(results)
        found = Counter(result.verdict for result in self.results)
        self.counts = {verdict: found[verdict] for verdict in VERDICTS}

    @property
    def verdict(self) -> str:
        """The worst of them."""
        order: tuple[Verdict, ...] = ("fail", "error", "unsupported", "pass")
        return next((verdict for verdict in order if self.counts[verdict]), "")

    @property
    def worst_error(self) -> str:
        ulps = [r.max_ulp for r in self.results if r.max_ulp is not None]
        steps = [r.max_steps for r in self.results if r.max_steps is not None]
        parts = [f"{max(ulps):.3g} ULP"] if ulps else []
        return ", ".join([*parts, counted(max(steps), "step")] if steps else parts)

    def __str__(self) -> str:
        return ", ".join(f"{count:,} {verdict}" for verdict, count in self.counts.items() if count)


class Row(NamedTuple):
    subject: str
    type: str
    # One for each backend.
    tallies: list[Tally]

    @property
    def results(self) -> list[Result]:
        return [result for tally in self.tallies for result in tally.results]


class Regression(NamedTuple):
    name: str
    backend: str
    before: str
    verdict: Verdict


@dataclass
class ConformanceReport:
    suites: Sequence[str]
    # Each one's version, or its command line.
    backends: Mapping[str, str]
    environment: Mapping[str, str]
    planned: int
    finished: int = 0
    results: list[Result] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    baseline: Baseline | None = None

    @property
    def is_partial(self) -> bool:
        return self.finished < self.planned

    @property
    def totals(self) -> dict[str, Tally]:
        return dict(zip(self.backends, self._tallies(self.results)))

    @property
    def failures(self) -> list[Result]:
        return [result for result in self.results if result.is_bad]

    @property
    def regressions(self) -> list[Regression]:
        """A pass that was lost, or a failure that is new."""
        if self.baseline is None:
            return []
        found = []
        for result in self.results:
            before = self.baseline.get((result.name, result.backend), "absent")
            is_lost = before == "pass" and result.verdict != "pass"
            if is_lost or (result.is_bad and before not in ("fail", "error")):
                found.append(Regression(result.name, result.backend, before, result.verdict))
        return found

    @property
    def verdict(self) -> str:
        if self.failures if self.baseline is None else self.regressions:
            return "fail"
        has_run = any(result.verdict != "unsupported" for result in self.results)
        return "pass" if has_run and not self.is_partial else "inconclusive"

    @property
    def headline(self) -> str:
        cases = f"{counted(self.finished, 'case')} of {', '.join(self.suites)}"
        line = f"{cases}: {str(Tally(self.results)) or 'no results'}"
        if self.baseline is not None:
            line += f"; {counted(len(self.regressions), 'regression')}"
        if self.is_partial:
            line += f" (partial: stopped after {self.finished:,} of {self.planned:,})"
        return line

    def matrix(self) -> list[Row]:
        """Single operators first."""
        groups = defaultdict(list)
        for result in self.results:
            groups[len(result.operators) != 1, result.subject, result.type].append(result)
        return [Row(key[1], key[2], self._tallies(groups[key])) for key in sorted(groups)]

    def _tallies(self, results: Sequence[Result]) -> list[Tally]:
        return [Tally(r for r in results if r.backend == backend) for backend in self.backends]

    def to_dict(self) -> dict[str, Any]:
        regressions = [regression._asdict() for regression in self.regressions]
        return {
            "format_version": FORMAT_VERSION,
            "verdict": self.verdict,
            "partial": self.is_partial,
            "planned": self.planned,
            "finished": self.finished,
            "suites": list(self.suites),
            "backends": dict(self.backends),
            "environment": dict(self.environment),
            "notes": self.notes,
            "totals": {backend: tally.counts for backend, tally in self.totals.items()},
            "regressions": None if self.baseline is None else regressions,
            "cases": [asdict(result) for result in self.results],
        }


def read_baseline(path: Path) -> Baseline:
    content = read_json(path)
    refusal = InputError(f"{path}: is not a conformance report of format_version {FORMAT_VERSION}")
    try:
        verdicts = {(case["name"], case["backend"]): case["verdict"] for case in content["cases"]}
    except (KeyError, TypeError) as error:
        raise refusal from error
    is_known = all(verdict in VERDICTS for verdict in verdicts.values())
    if content.get("format_version") != FORMAT_VERSION or not is_known:
        raise refusal
    return verdicts
