"""Tell PyTorch's kinds of file apart, without torch and without unpickling anything."""

import io
import zipfile
from pathlib import Path, PurePosixPath

from luci_interp.core import ModelError

_ZIP = b"PK\x03\x04"
# The pickle of the number that `torch.save` began with before it wrote archives.
_OLD_CHECKPOINT = b"\x80\x02\x8a\x0al\xfc\x9cF\xf9 j\xa8P\x19"


def is_exported(content: memoryview, origin: Path | bytes) -> bool:
    """Whether `torch.export.save` wrote it."""
    marks = {"archive_format", "serialized_exported_program.json"}
    return not marks.isdisjoint(_entries(content, origin))


def refuse_checkpoint(content: memoryview, origin: Path | bytes) -> None:
    entries = _entries(content, origin)
    if "data.pkl" in entries or content[: len(_OLD_CHECKPOINT)] == _OLD_CHECKPOINT:
        kind = "TorchScript file" if "constants.pkl" in entries else "PyTorch checkpoint"
        raise ModelError(
            f"is a {kind}, not an exported model. Export the module with "
            "`program = torch.export.export(module.eval(), (example,))` and "
            '`torch.export.save(program, "model.pt2")`'
        )


def _entries(content: memoryview, origin: Path | bytes) -> set[str]:
    if content[: len(_ZIP)] != _ZIP:
        return set()
    try:
        with zipfile.ZipFile(origin if isinstance(origin, Path) else io.BytesIO(origin)) as archive:
            return {PurePosixPath(name).name for name in archive.namelist()}
    except (zipfile.BadZipFile, NotImplementedError, OSError, ValueError) as error:
        raise ModelError("is a cut-off or damaged zip archive (from PyTorch or Keras?)") from error
