"""What kind of file a path is, and which files a folder or a list names."""

import os
import re
from enum import Enum, auto
from pathlib import Path

from luci_interp.core import InputError
from luci_interp.golden.data.stored import first_bytes, reading


class Kind(Enum):
    FOLDER = auto()
    NPY = auto()
    NPZ = auto()
    PB = auto()
    H5 = auto()
    IMAGE = auto()
    LIST = auto()
    RAW = auto()
    # Not data that we read: a pickle, a table, a model, a note.
    OTHER = auto()


_BY_SUFFIX = {
    f".{suffix}": kind
    for kind, suffixes in {
        Kind.NPY: "npy",
        Kind.NPZ: "npz",
        Kind.PB: "pb",
        Kind.H5: "h5 hdf5",
        Kind.IMAGE: "png jpg jpeg bmp gif tif tiff webp ppm pgm",
        Kind.LIST: "txt lst list",
        Kind.OTHER: "pkl pickle pt pth safetensors json csv tsv xml yaml md py shape db ini "
        "zip gz tar wav onnx circle tflite",
    }.items()
    for suffix in suffixes.split()
}
# Long enough that raw numbers never start so by chance.
_BY_START = {b"\x93NUMPY": Kind.NPY, b"\x89HDF\r\n\x1a\n": Kind.H5, b"\x89PNG\r\n": Kind.IMAGE}
_WORD = re.compile(r""""([^"]*)"|'([^']*)'|(\S+)""")


def kind_of(path: Path) -> Kind:
    with reading(path, "file"):
        if path.is_dir():
            return Kind.FOLDER
    start, named = first_bytes(path), _BY_SUFFIX.get(path.suffix.lower(), Kind.RAW)
    if not start and named not in (Kind.RAW, Kind.PB, Kind.OTHER, Kind.LIST):
        raise InputError(f"{path}: is empty")
    if named is Kind.NPY and start.startswith(b"PK"):
        return Kind.NPZ
    return next((kind for magic, kind in _BY_START.items() if start.startswith(magic)), named)


def entries_of(folder: Path) -> list[Path]:
    """What is not hidden, with 2 before 10."""
    with reading(folder, "folder"):
        names = [path.name for path in folder.iterdir() if not path.name.startswith((".", "__MAC"))]
    return [folder / name for name in sorted(names, key=_natural_order)]


def _natural_order(name: str) -> tuple[list[int | str], str]:
    parts = re.split("([0-9]+)", name)
    return [int(part) if at % 2 else part for at, part in enumerate(parts)], name


def read_list(path: Path, input_count: int | None = None) -> list[tuple[int, list[Path]]]:
    """Each line's number, and the files that it names."""
    first_bytes(path)
    try:
        with reading(path, "list of files"):
            text = path.read_text("utf-8-sig")
    except InputError as error:
        raise InputError(f"{error}; save it as UTF-8 text") from error
    # The names' bytes stay as they are written, whatever the locale.
    lines, records = os.fsdecode(text.encode()).splitlines(), []
    for number, line in enumerate((line.strip() for line in lines), 1):
        if not line or (line.startswith("#") and not _places(line, path)):
            continue
        # A path with spaces needs no quotes if it is alone on its line.
        words = [line] if _places(line, path) else ["".join(w) for w in _WORD.findall(line)]
        files = [_locate(word, path, number) for word in words]
        if input_count is not None and len(files) not in (1, input_count):
            raise InputError(
                f"{path}: line {number} names {len(files)} files, "
                f"but the model has {input_count} input(s)"
            )
        records.append((number, files))
    if not records:
        raise InputError(f"{path}: lists no files")
    return records


def _places(word: str, listing: Path) -> list[Path]:
    """ONE's tools look in the current folder; a list that travels with its data, beside itself."""
    return [
        place for place in (Path(word), listing.parent / word) if word and os.path.lexists(place)
    ]


def _locate(word: str, listing: Path, number: int) -> Path:
    places = _places(word, listing) or _places(word.replace("\\", "/"), listing)
    if not places:
        shown = word if len(word) < 200 else f"{word[:200]}..."
        raise InputError(
            f"{listing}: line {number}: there is no file '{shown}' (a text file is read as a "
            "list: a line for each sample, with a path for each input)"
        )
    if os.path.realpath(places[0]) != os.path.realpath(places[-1]):
        raise InputError(
            f"{listing}: line {number}: '{word}' is both in the current folder and beside the "
            "list; write its full path"
        )
    return places[0]
