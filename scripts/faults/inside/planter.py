"""Enclose both models of a case, so that its fault lies in a subgraph."""

from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import replace
from itertools import cycle, islice
from pathlib import Path

from ..cases import Case, Planter
from ..edits import NotApplicableError
from .circle_shells import CircleShells
from .onnx_shells import OnnxShells

# Innermost first.
SHELLS = {
    "branch": ("branch",),
    "loop": ("loop",),
    "function": ("function",),
    "branch_in_loop": ("branch", "loop"),
}
_MARK = "-in_"


class InsidePlanter:
    """Its cases are named as the planter's, followed by `-in_SHELL`."""

    def __init__(self, planter: Planter) -> None:
        self._planter = planter

    def faults(self, count: int) -> Iterator[Case]:
        return islice(_in_shells(self._planter.faults(2 * count)), count)

    def unedited(self, count: int) -> Iterator[Case]:
        """Spread evenly over the pairs."""
        cases = list(self._planter.unedited(seeds=1)) if count else []
        return islice(_in_shells(cases[:: max(1, len(cases) // max(count, 1))]), count)

    def makes(self, name: str) -> bool:
        return name.rpartition(_MARK)[2] in SHELLS

    def named(self, name: str) -> Case:
        plain, _, shell = name.rpartition(_MARK)
        return enclosed(self._planter.named(plain), shell)


def _in_shells(cases: Iterable[Case]) -> Iterator[Case]:
    """Each in the next shell that suits it. An output of another shape suits none."""
    shells = cycle(SHELLS)
    for case in cases:
        for shell in islice(shells, len(SHELLS)) if case.movement < float("inf") else ():
            with suppress(NotApplicableError):
                yield enclosed(case, shell)
                break


def enclosed(case: Case, shell: str) -> Case:
    converted, path = _enclosed(case.converted, shell)
    source = case.source.read_bytes() if isinstance(case.source, Path) else case.source
    return replace(
        case,
        name=f"{case.name}{_MARK}{shell}",
        source=_enclosed(source, shell)[0],
        converted=converted,
        clean=case.clean and _enclosed(case.clean, shell)[0],
        shell=shell,
        path=path,
    )


def _enclosed(data: bytes, shell: str) -> tuple[bytes, str]:
    shells, path = CircleShells if data[4:8] in (b"CIR0", b"TFL3") else OnnxShells, ""
    for layer in SHELLS[shell]:
        data, path = getattr(shells(data, path), layer)()
    return data, path
