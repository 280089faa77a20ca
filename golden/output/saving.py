"""Write results so that a failure never leaves half a file, nor harms an input."""

import os
import secrets
import shutil
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO, TypeAlias

from luci_interp.core import InputError

PathLike: TypeAlias = str | os.PathLike[str]


def check_destinations(outputs: Iterable[PathLike | None], inputs: Iterable[PathLike]) -> None:
    """Refuse, before the work starts, outputs that cannot be written or would replace an input."""
    existing = [Path(path) for path in inputs if Path(path).exists()]
    seen = set()
    for output in (Path(path) for path in outputs if path is not None):
        if output.exists() and any(output.samefile(path) for path in existing):
            raise InputError(f"{output}: is also an input, and would be overwritten")
        if not output.absolute().parent.is_dir():
            raise InputError(f"{output}: cannot be written: its folder does not exist")
        if output.resolve() in seen:
            raise InputError(f"{output}: is given for two outputs")
        seen.add(output.resolve())


@contextmanager
def new_file(path: PathLike) -> Iterator[BinaryIO]:
    """A file that takes the path's place only once it is whole."""
    target = Path(path)
    with _explained(target):
        # A pipe or a device, such as /dev/stdout, must be written to, not replaced.
        if target.exists() and not target.is_file():
            with target.open("wb") as file:
                yield file
            return
        draft = _beside(target.resolve())
        try:
            with draft.open("xb") as file:
                yield file
            draft.replace(target.resolve())
        finally:
            draft.unlink(missing_ok=True)


def save_text(path: PathLike, text: str) -> None:
    with new_file(path) as file:
        file.write(text.encode(errors="backslashreplace"))


@contextmanager
def new_folder(path: PathLike) -> Iterator[Path]:
    """A folder that appears at the path only once it is whole."""
    target = Path(path).resolve()
    check_folder_is_free(path)
    draft = _beside(target)
    with _explained(Path(path)):
        try:
            draft.mkdir()
            yield draft
            # An empty folder may be somebody's current one, so it is filled, not replaced.
            for entry in list(draft.iterdir()) if target.exists() else [draft]:
                entry.replace(target if entry is draft else target / entry.name)
        finally:
            shutil.rmtree(draft, ignore_errors=True)


def check_folder_is_free(path: PathLike) -> None:
    target = Path(path)
    if target.exists() and (not target.is_dir() or any(target.iterdir())):
        raise InputError(f"{target}: already exists; name a new or an empty folder")


def _beside(target: Path) -> Path:
    return target.with_name(f".{secrets.token_hex(6)}.partial")


@contextmanager
def _explained(target: Path) -> Iterator[None]:
    try:
        yield
    except BrokenPipeError:
        raise
    except OSError as error:
        raise InputError(f"{target}: cannot be written: {error.strerror or error}") from error
