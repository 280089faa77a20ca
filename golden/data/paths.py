"""What kind of file a path is, and which files a folder or a list names."""

import os
import re
from enum import Enum, auto
from pathlib import Path

from luci_interp.core import InputError
from luci_interp.golden.data.images import is_image_suffix
from luci_interp.golden.data.stored import first_bytes, reading


class Kind(Enum):
    FOLDER = auto()
    NPY = auto()
    NPZ = auto()
    PB = auto()
    H5 = auto()
    SAFETENSORS = auto()
    IMAGE = auto()
    SOUND = auto()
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
        Kind.SAFETENSORS: "safetensors",
        Kind.SOUND: "wav wave",
        Kind.LIST: "txt lst list",
        Kind.OTHER: "pkl pickle pt pth pt2 json csv tsv xml yaml yml md py shape db ini log html "
        "pdf eps ps svg zip gz tar mp3 flac ogg m4a mp4 onnx circle tflite",
    }.items()
    for suffix in suffixes.split()
}
# Long enough that raw numbers never start so by chance.
_BY_START = {
    rb"\x93NUMPY": Kind.NPY,
    rb"\x89HDF\r\n\x1a\n": Kind.H5,
    rb"\x89PNG\r\n|\xff\xd8\xff...(JFIF|Exif)|GIF8[79]a|RIFF....WEBP": Kind.IMAGE,
    rb"RIFF....WAVE": Kind.SOUND,
}
# No suffix, or one that says so, counts files (`model.circle.input0`) or names an element type.
_RAW_SUFFIX = re.compile(
    r"(\.(bin|raw|(in|out|input|output)?_?\d+|(b?f|fp|b?float|[ius]|u?int)\d+|rgba?|bgra?|bw|pcm))?"
)
# SGI's images share some of those.
_SGI_SUFFIXES, _SGI_START = (".rgb", ".rgba", ".bw"), re.compile(rb"\x01\xda[\0\1][\1\2]\0[\1-\3]")
_MOST_SHOWN = 5
_WORD = re.compile(r""""([^"]*)"|'([^']*)'|(\S+)""")


def kind_of(path: Path) -> Kind:
    with reading(path, "file"):
        if path.is_dir():
            return Kind.FOLDER
    start, named = first_bytes(path), _kind_by_name(path)
    if not start and named not in (Kind.RAW, Kind.PB, Kind.OTHER, Kind.LIST):
        raise InputError(f"{path}: is empty")
    if named is Kind.NPY and start.startswith(b"PK"):
        return Kind.NPZ
    if path.suffix.lower() in _SGI_SUFFIXES and _SGI_START.match(start):
        return Kind.IMAGE
    marked = (kind for mark, kind in _BY_START.items() if re.match(mark, start, re.DOTALL))
    return next(marked, named)


def has_raw_name(path: Path) -> bool:
    return bool(_RAW_SUFFIX.fullmatch(path.suffix.lower()))


def _kind_by_name(path: Path) -> Kind:
    suffix = path.suffix.lower()
    if suffix in _BY_SUFFIX:
        return _BY_SUFFIX[suffix]
    return Kind.IMAGE if not has_raw_name(path) and is_image_suffix(suffix) else Kind.RAW


def entries_of(folder: Path) -> list[Path]:
    """What is not hidden, with 2 before 10."""
    with reading(folder, "folder"):
        names = [path.name for path in folder.iterdir() if not path.name.startswith((".", "__MAC"))]
    return [folder / name for name in sorted(names, key=_natural_order)]


def passed_over(folder: Path) -> str:
    """What a folder with no samples holds instead, as the end of a sentence."""
    with reading(folder, "folder"):
        names = sorted((path.name for path in folder.iterdir()), key=_natural_order)
    # The first of each suffix comes before any second one.
    firsts = {Path(name).suffix.lower(): name for name in reversed(names)}.values()
    ordered = sorted(names, key=set(firsts).__contains__, reverse=True)
    shown = [f"'{name}'" for name in ordered[:_MOST_SHOWN]]
    more = f" and {len(names) - len(shown):,} more" if len(names) > len(shown) else ""
    return f"passed over {', '.join(shown)}{more}" if names else "it is empty"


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
