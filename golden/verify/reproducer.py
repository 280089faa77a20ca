"""Write a fault as a small case that fails until the fault is mended."""

from pathlib import Path

from luci_interp.golden.compare.diagnosis import Excerpt, Reproducer
from luci_interp.golden.conformance.cases import write_case
from luci_interp.golden.output.saving import PathLike, new_folder
from luci_interp.golden.runtimes.pieces import seen_types
from luci_interp.loaders.detect import format_of
from luci_interp.loaders.extract import extract


def save_reproducer(path: PathLike, reproducer: Reproducer, arithmetic: str) -> None:
    with new_folder(path) as folder:
        _write(folder, reproducer.converted, arithmetic, reproducer.rtol, reproducer.atol)
        if reproducer.source is not None and format_of(reproducer.source.model).cutter:
            (folder / "source").mkdir()
            _write(folder / "source", reproducer.source, arithmetic, None, None)


def _write(
    folder: Path, excerpt: Excerpt, arithmetic: str, rtol: float | None, atol: float | None
) -> None:
    model, values = excerpt.model, excerpt.values
    indices = [node.index for node in excerpt.nodes]
    piece = extract(
        model, indices, outputs=[excerpt.result, *excerpt.others], types=seen_types(model, values)
    )
    inputs, expected = ([values[t] for t in tensors] for tensors in (piece.inputs, piece.outputs))
    profile = arithmetic if format_of(model).declared_types_bind else None
    write_case(
        folder,
        piece.content,
        model.format,
        inputs,
        expected,
        rtol=rtol,
        atol=atol,
        arithmetic=profile,
    )
