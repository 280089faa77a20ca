"""Files of weights beside a model."""

import os
from pathlib import Path

from luci_interp.core import ModelError
from luci_interp.loaders.files import LFS_POINTER_START, map_file


class ExternalFiles:
    """Maps each file once. A model that was loaded from bytes has no folder."""

    def __init__(self, folder: Path | None) -> None:
        self._folder = folder
        self._files: dict[str, memoryview] = {}

    def read(self, location: str, start: int, size: int, tensor: str) -> memoryview:
        if location not in self._files:
            self._files[location] = self._open(location)
        content = self._files[location]
        if start < 0 or size < 0 or start + size > len(content):
            raise ModelError(f"external data '{location}' is cut off before '{tensor}' ends")
        return content[start : start + size]

    def _open(self, location: str) -> memoryview:
        if self._folder is None:
            raise ModelError(f"needs the external data '{location}': load the model by its path")
        if not _is_inside(self._folder, location):
            raise ModelError(f"external data '{location}' lies outside the model's folder")
        try:
            content = map_file(self._folder / location)
        except ModelError as error:
            raise ModelError(f"external data '{location}' {error.cause}") from error
        if content[: len(LFS_POINTER_START)] == LFS_POINTER_START:
            raise ModelError(f"external data '{location}' is a Git LFS pointer; run `git lfs pull`")
        return content


def _is_inside(folder: Path, location: str) -> bool:
    """Whether the location, with its links followed, stays in the folder."""
    if Path(location).is_absolute() or ".." in Path(location).parts:
        return False
    home, target = (Path(os.path.realpath(path)) for path in (folder, folder / location))
    # Hugging Face's cache links each file of `snapshots/...` to one in `blobs` beside it.
    stores = [
        above.parent / "blobs" for above in (home, *home.parents) if above.name == "snapshots"
    ]
    return any(target.is_relative_to(allowed) for allowed in (home, *stores))
