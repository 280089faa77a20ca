"""Write a suite out as folders, to carry to a device."""

from collections.abc import Sequence
from pathlib import Path

from luci_interp.core import InputError, LuciError
from luci_interp.golden.conformance.cases import Case, write_data
from luci_interp.golden.conformance.runner import checked_data
from luci_interp.golden.output.saving import PathLike, new_folder
from luci_interp.golden.output.text import progress
from luci_interp.loaders.detect import copy_files


def export(cases: Sequence[Case], destination: PathLike, arithmetic: str | None = None) -> None:
    with new_folder(destination) as root:
        for case in progress(cases, len(cases), "case"):
            try:
                _export(case, root / case.name, arithmetic)
            except LuciError as error:
                raise InputError(f"the case {case.name} cannot be exported: {error}") from error


def _export(case: Case, folder: Path, arithmetic: str | None) -> None:
    model = case.model()
    folder.mkdir(parents=True)
    write_data(folder, model, checked_data(case, model, arithmetic))
    if isinstance(model.origin, bytes):
        (folder / f"model.{model.format}").write_bytes(model.origin)
        return
    copy_files(model, folder)
