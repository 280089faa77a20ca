"""Files of weights beside a model."""

import os
from collections.abc import Iterator
from pathlib import Path

from luci_interp.core import ModelError
from luci_interp.loaders.files import LFS_POINTER_START, map_file


class ExternalFiles:
    """Maps each file once. A model that was loaded from bytes has no folder."""

    def __init__(self, origin: Path | bytes) -> None:
        self._origin = origin
        self._files: dict[str, memoryview] = {}

    def read(self, location: str, start: int, size: int, tensor: str) -> memoryview:
        if location not in self._files:
            self._files[location] = self._open(location)
        content = self._files[location]
        if start < 0 or size < 0 or start + size > len(content):
            raise ModelError(f"external data '{location}' is cut off before '{tensor}' ends")
        return content[start : start + size]

    def _open(self, location: str) -> memoryview:
        path = real_file(self._origin, location)
        try:
            content = map_file(path)
        except ModelError as error:
            raise ModelError(f"external data '{location}' {error.cause}") from error
        if content[: len(LFS_POINTER_START)] == LFS_POINTER_START:
            raise ModelError(f"external data '{location}' is a Git LFS pointer; run `git lfs pull`")
        return content


def real_file(origin: Path | bytes, location: str) -> Path:
    """The file with its links followed, if it is one that this model may read."""
    if not isinstance(origin, Path):
        raise ModelError(f"needs the external data '{location}': load the model by its path")
    place = Path(location)
    if not (place.is_absolute() or ".." in place.parts or "\0" in location):
        target = _real(origin.parent / place)
        if any(target.is_relative_to(folder) for folder in _own_folders(origin)):
            return target
    raise ModelError(f"external data '{location}' lies outside the model's folder")


def _own_folders(model: Path) -> Iterator[Path]:
    home = _real(model.parent)
    yield home
    # A link to a model reaches no more than the model could from where it really lies.
    yield _real(model).parent
    # Hugging Face's cache links each file of `REPOSITORY/snapshots/...` to one in
    # `REPOSITORY/blobs`, which may be a link to one in the `blobs` that all repositories share.
    for repository in (
        above.parent for above in (home, *home.parents) if above.name == "snapshots"
    ):
        yield repository / "blobs"
        if "--" in repository.name:
            yield repository.parent / "blobs"


def _real(path: Path) -> Path:
    return Path(os.path.realpath(path))
