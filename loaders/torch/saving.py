"""Exported programs to and from the bytes of a .pt2 file."""

from __future__ import annotations

import io
import json
import re
import zipfile
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Any

import torch

# It registers the operators of PT2E.
import torch.ao.quantization.fx._decomposed
from torch.export.pt2_archive._package import load_pt2
from torch.utils import _pytree as pytree

from luci_interp.loaders.torch.quiet import quietly

_CLASS_NAME = re.compile(rb'\\"type\\": \\"([^\\"]+)\\"')


class Record(dict[Any, Any]):
    """Stands in for a class of arguments or results, such as transformers', that is not imported.

    `saved` is what its own class had torch save: mostly its fields' names, or a list that starts
    with them.
    """

    def __init__(self, values: Iterable[Any], saved: str) -> None:
        fields, self.saved = list(values), saved
        found = json.loads(saved) if isinstance(saved, str) and saved.startswith("[") else []
        names = found[0] if found and isinstance(found[0], list) else found
        is_named = len(names) == len(fields) and all(isinstance(each, str) for each in names)
        super().__init__(zip(names, fields) if is_named else enumerate(fields))


pytree.register_pytree_node(
    Record,
    lambda record: (list(record.values()), record.saved),
    Record,
    flatten_with_keys_fn=lambda record: (
        [(pytree.MappingKey(key), value) for key, value in record.items()],
        record.saved,
    ),
    serialized_type_name="luci_interp.Record",
    to_dumpable_context=lambda saved: saved,
    from_dumpable_context=lambda saved: saved,
)


def save_program(program: torch.export.ExportedProgram) -> bytes:
    file = io.BytesIO()
    with quietly():
        torch.export.save(program, file)
    return file.getvalue()


def load_program(content: bytes | memoryview) -> torch.export.ExportedProgram:
    file = io.BytesIO(content)
    with zipfile.ZipFile(file) as archive:
        graphs = [archive.read(each) for each in archive.namelist() if each.endswith(".json")]
        is_before_torch_2_8 = "version" in archive.namelist()
    file.seek(0)
    with quietly(), _records_for(each.decode() for each in _CLASS_NAME.findall(b"".join(graphs))):
        if is_before_torch_2_8:
            return torch.export.load(file)
        # torch.export.load would hide why it fails.
        programs = load_pt2(file).exported_programs
    if len(programs) != 1:
        raise ValueError(f"it holds {len(programs)} exported programs, not one")
    return next(iter(programs.values()))


@contextmanager
def _records_for(names: Iterable[str]) -> Iterator[None]:
    classes = pytree.SERIALIZED_TYPE_TO_PYTHON_TYPE
    missing = set(names) - classes.keys()
    classes.update(dict.fromkeys(missing, Record))
    try:
        yield
    finally:
        for name in missing:
            if classes[name] is Record:
                del classes[name]
        pytree.treespec_loads.cache_clear()
