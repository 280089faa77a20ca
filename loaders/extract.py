"""Cut nodes out of a model, as a small model of their own."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from luci_interp.core import InputError, LuciError, Model, ModelError, TensorType
from luci_interp.loaders.cut import plan_cut
from luci_interp.loaders.detect import cutter_of

_RANGE = re.compile(r"([0-9]{1,18})(?:\s*-\s*([0-9]{1,18}))?")


@dataclass(frozen=True)
class Piece:
    # A model file, in the format of the one that it was cut from.
    content: bytes = field(repr=False)
    # For each of its inputs and outputs, the tensor's position in the whole model's graph.
    inputs: tuple[int, ...]
    outputs: tuple[int, ...]


def extract(
    model: Model,
    nodes: Iterable[int],
    *,
    outputs: Sequence[int] | None = None,
    types: Mapping[int, TensorType] | None = None,
) -> Piece:
    """Cut out the nodes at these positions of `model.nodes`.

    Constants, variables, subgraphs and functions in use are copied; other operands become inputs.
    Unless `outputs` lists tensors, a result is an output if it was one or no chosen node reads it.
    `types`, by tensor, are those seen in a run, for where the file's declarations do not serve.
    """
    with _naming(model):
        chosen = {_checked(model, index) for index in nodes}
        if not chosen:
            raise InputError("no node is chosen")
        cutter = cutter_of(model)
        cut = plan_cut(model.graph, chosen, cutter.reads, outputs, types or {})
        return Piece(cutter.write(cut), cut.inputs, cut.outputs)


def select_nodes(model: Model, selection: str) -> list[int]:
    """The positions of the nodes that a list such as "3-7,9,conv_1,encoder/*" names, ascending.

    A name or a pattern stands for the nodes that bear it, or whose results do.
    """
    named: dict[str, list[int]] = {}
    for node in model.nodes:
        for name in filter(None, (node.name, *(model.graph.tensors[i].name for i in node.writes))):
            named.setdefault(name, []).append(node.index)
    # A name may itself hold a comma.
    items = [selection] if selection in named else map(str.strip, selection.split(","))
    with _naming(model):
        return sorted({index for item in items for index in _select(model, item, named)})


def _select(model: Model, item: str, named: Mapping[str, list[int]]) -> Iterable[int]:
    if bounds := _RANGE.fullmatch(item):
        first, last = (_checked(model, int(bound)) for bound in bounds.groups(bounds[1]))
        if first > last:
            raise InputError(f"the range of nodes {item} runs backwards")
        return range(first, last + 1)
    names = [item] if item in named else [name for name in named if fnmatchcase(name, item)]
    if not names:
        raise InputError(f"no node or result is named '{item}'")
    return [index for name in names for index in named[name]]


def _checked(model: Model, index: int) -> int:
    if not 0 <= index < len(model.nodes):
        raise InputError(f"there is no node {index}; the model has {len(model.nodes)}, from 0 on")
    return index


@contextmanager
def _naming(model: Model) -> Iterator[None]:
    try:
        try:
            yield
        # A name that loading had no use for, such as the graph's, is not UTF-8.
        except UnicodeDecodeError as error:
            raise ModelError("is damaged: a name is not UTF-8 text") from error
    except LuciError as error:
        error.file = model.name
        raise
