"""From a sample to the windows of the model that the backend gets wrong."""

from collections.abc import Collection, Sequence

from luci_interp.core import LuciError, Value
from luci_interp.golden.compare.comparison import Comparison, Target
from luci_interp.golden.compare.diagnosis import Diagnosis
from luci_interp.golden.output.text import counted, listed
from luci_interp.golden.report.records import MOST_FINDINGS, Finding
from luci_interp.golden.runtimes.base import BreakdownError, RunError, located
from luci_interp.golden.runtimes.pieces import Unit
from luci_interp.golden.shipped.bench import Bench, Trial
from luci_interp.golden.shipped.findings import finding_of, layers_of, reproducer_of, second_opinion
from luci_interp.golden.shipped.narrowing import Narrowing
from luci_interp.golden.shipped.survey import layers_alone, layers_together


class RuntimeSearch:
    def __init__(
        self, comparison: Comparison, inputs: Sequence[Value], casts: str | None, timeout: float
    ) -> None:
        self._bench, self._timeout = Bench(comparison, inputs, casts), timeout
        self._units = self._bench.pieces.units
        self._faults: list[Trial] = []
        self._diagnosis = Diagnosis()

    def explain(self, failed: Collection[Target], breakdown: LuciError | None) -> None:
        """Narrow what the whole model has shown, and then look at the layers after that."""
        pieces, bench = self._bench.pieces, self._bench
        ends = [t.source.scores.tensor if t.source.scores else t.source.output for t in failed]
        units = self._units if breakdown else pieces.before(self._units, ends[-1:])
        # A hang is too dear to see twice.
        trial = Trial(units, breakdown=breakdown) if breakdown else bench.run(units)
        trial = trial if trial.fails or units == self._units else bench.run(self._units)
        if not (trial.wrong or breakdown):
            copy = "agrees" if trial.measures else "does not run"
            self._unlocated("the outputs differ", f"a copy that is cut from the file {copy}")
        left = self._units
        while (trial.wrong or (breakdown and trial.breakdown)) and self._has_room():
            fault = Narrowing(bench, trial).run()
            if breakdown and self._units[1:] and not self._runs_anything():
                if not isinstance(breakdown, BreakdownError):
                    name = bench.comparison.subject.runtime.title
                    raise located(
                        RunError(f"{name} runs no part of it: {breakdown.cause}"), bench.model
                    )
                self._unlocated(breakdown.cause, "it breaks down on every window that was tried")
                return
            self._faults.append(fault)
            # Where the rest reads these, it gets our values.
            left = [unit for unit in left if unit not in fault.units]
            trial = bench.run(left)

    def survey(self) -> None:
        """Judge every layer, whatever the outputs have shown."""
        bench, layers = self._bench, self._diagnosis.layers
        for trial in layers_alone(bench, self._units):
            layers += layers_of(bench, trial)
            self._take(trial)
        for trial in layers_together(bench, [each for each in self._units if self._is_clear(each)]):
            self._take(trial)
        layers.sort(key=lambda layer: layer.index)
        seen = {layer.index for layer in layers}
        missed = [u[0].index for u in self._units if u[0].index not in seen and bench.results([u])]
        if missed and bench.comparison.is_coarse:
            self._diagnosis.warnings.append(
                f"the runtime cannot run {counted(len(missed), 'layer')} alone, so a small fault "
                f"would go unseen at {listed([*map(str, missed)], 8)}"
            )

    def diagnosis(self) -> Diagnosis:
        bench, found = self._bench, self._diagnosis
        self._faults.sort(key=lambda fault: self._units.index(fault.units[-1]))
        found.findings += [finding_of(bench, fault) for fault in self._faults]
        for fault in self._faults[:1]:
            found.reproducer = reproducer_of(bench, fault)
            found.notes.append(f"The search took {counted(bench.runs, 'run')} of windows.")
            found.notes += filter(None, [second_opinion(bench, fault, self._timeout)])
        if any(fault.breakdown for fault in self._faults):
            # Its process may be damaged, and would otherwise serve the next verification.
            bench.comparison.subject.runtime.close()
        return found

    def _take(self, trial: Trial) -> None:
        for tensor in trial.wrong:
            units = self._bench.pieces.before(trial.units, [tensor])
            if all(map(self._is_clear, units)) and self._has_room():
                alone = self._bench.run(units)
                self._faults.append(Narrowing(self._bench, alone if alone.wrong else trial).run())

    def _has_room(self) -> bool:
        is_full = len(self._faults) == MOST_FINDINGS
        self._diagnosis.more_findings += is_full
        return not is_full

    def _is_clear(self, unit: Unit) -> bool:
        return not any(unit in fault.units for fault in self._faults)

    def _runs_anything(self) -> bool:
        """A program that is called wrongly fails on any model, which is no operator's fault."""
        bench, units = self._bench, self._units
        others = dict.fromkeys((units[-1], units[len(units) // 2]))
        return bool(bench.sound_runs) or any(bench.run([unit]).measures for unit in others)

    def _unlocated(self, effect: str, caveat: str) -> None:
        self._diagnosis.findings.append(
            Finding([], [], None, effect, caveat=caveat, blames="runtime")
        )
