"""Ask `verify` about a case, and mark its answer."""

from __future__ import annotations

import re
from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace

from tabulate import tabulate

import luci_interp
from luci_interp.golden.report.records import Suspect

from .cases import Case, Fault
from .repairs import has_false_cause


@dataclass(frozen=True)
class Result:
    case: Case
    # A verdict, or the exception that `verify` raised.
    verdict: str
    # Of each finding.
    suspects: Sequence[Sequence[int]] = ()
    causes: Sequence[str | None] = ()
    # If there are only latent findings, the suspects and causes are theirs.
    has_a_latent_finding: bool = False
    false_cause: bool = False

    @property
    def passed(self) -> bool:
        return self.verdict == "pass"

    @property
    def failed(self) -> bool:
        return self.verdict == "fail"

    @property
    def failed_or_latent(self) -> bool:
        return self.failed or self.has_a_latent_finding

    @property
    def among_suspects(self) -> bool:
        return self._leads_with(lambda suspects: suspects)

    @property
    def named_first(self) -> bool:
        return self._leads_with(lambda suspects: suspects[:1])

    @property
    def explained(self) -> bool:
        cause = self.among_suspects and self.causes[0]
        return bool(cause and re.search(self.case.faults[0].cause, cause, re.IGNORECASE))

    @property
    def all_found(self) -> bool:
        return self.failed and all(
            any(_names(fault, suspects) for suspects in self.suspects) for fault in self.case.faults
        )

    @property
    def no_extra_finding(self) -> bool:
        return self.failed and all(
            any(_names(fault, suspects) for fault in self.case.faults) for suspects in self.suspects
        )

    @property
    def miss(self) -> str | None:
        """The worst thing about the answer, if anything is wrong with it."""
        if self.false_cause:
            return "FALSE CAUSE"
        if not self.case.faults:
            marks = {"FALSE ALARM": self.passed, "latent finding": not self.has_a_latent_finding}
        elif witness := self.case.witness:
            marks = {
                "NOT FOUND": self.failed_or_latent,
                "ONLY LATENT": self.failed or not witness.is_ordinary,
                "NOT A SUSPECT": self.among_suspects,
                "not first": self.named_first,
            }
        else:
            marks = self._marks_of_plain_faults()
        return next((text for text, is_met in marks.items() if not is_met), None)

    def _marks_of_plain_faults(self) -> dict[str, bool]:
        marks = {"NOT FAILED": self.failed}
        if len(self.case.faults) > 1:
            marks["one of two not found"] = self.all_found
        else:
            marks["NOT A SUSPECT"] = self.among_suspects
            marks["not first"] = self.named_first
            marks["no such cause"] = self.explained
        marks["extra finding"] = self.no_extra_finding
        return marks

    def _leads_with(self, choose: Callable[[Sequence[int]], Sequence[int]]) -> bool:
        is_found = self.failed_or_latent if self.case.witness else self.failed
        if not (is_found and self.suspects):
            return False
        return any(_names(fault, choose(self.suspects[0])) for fault in self.case.faults)

    def __str__(self) -> str:
        case = self.case
        planted = "".join(f"{each.description} at {sorted(each.faulty)}; " for each in case.faults)
        found = "".join(f"; {list(at)} {cause}" for at, cause in zip(self.suspects, self.causes))
        moved = f"moved {case.movement:.1e}"
        if case.witness:
            moved += f" on {case.witness.description}"
        return f"{self.miss}: {case.name}: {planted}{moved} -> {self.verdict}{found}"


def _names(fault: Fault, suspects: Sequence[int]) -> bool:
    return not fault.faulty.isdisjoint(suspects)


def _index(case: Case, suspect: Suspect) -> int:
    caller = suspect.path.partition(".")[0]
    # A fault that hides in a branch is recorded by its If.
    if case.witness and caller.isdigit():
        return int(caller)
    return suspect.index if suspect.path == case.path else -1


def verify(case: Case) -> luci_interp.Report:
    return luci_interp.verify(case.source, case.converted, seed=case.seed)


def examine(case: Case) -> Result:
    """The result keeps the edited model only after a miss."""
    try:
        report = verify(case)
    except Exception as error:
        return Result(case, f"raised {type(error).__name__}: {error}")
    findings = report.findings or report.latent
    suspects = [[_index(case, suspect) for suspect in each.suspects] for each in findings]
    causes = [each.cause for each in findings]
    result = Result(
        case, report.verdict, suspects, causes, bool(report.latent), has_false_cause(case, findings)
    )
    return result if result.miss else replace(result, case=replace(case, converted=b"", clean=b""))


def share(results: Sequence[Result], mark: str) -> float:
    return sum(getattr(result, mark) for result in results) / len(results)


def table(results: Sequence[Result], by: str, marks: Sequence[str]) -> str:
    """In Markdown: a row for each value of a case's field, and the share that earn each mark."""
    grouped = defaultdict(list)
    for result in results:
        grouped[getattr(result.case, by)].append(result)
    rows = [
        [name, len(members), *(f"{share(members, mark):.1%}" for mark in marks)]
        for name, members in [*sorted(grouped.items()), ("**all**", results)]
    ]
    return tabulate(rows, [by, "models", *(mark.replace("_", " ") for mark in marks)], "github")
