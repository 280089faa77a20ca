"""TFLite's variables and hash tables, and PyTorch's buffers, which outlive a run.

A handle is a map that names the resource. The interpreter's state holds the content.
"""

from dataclasses import asdict, dataclass
from typing import Any, TypeVar

import numpy as np

from luci_interp.core import Arity, Array, DataType, Kernel, Tensor, Trait, check
from luci_interp.core.errors import fail
from luci_interp.kernels.common.key_search import find_keys, take_or
from luci_interp.kernels.common.operands import check_rank, check_same_type, check_shape


@dataclass(frozen=True)
class VarHandleParams:
    shared_name: str
    container: str = ""


@dataclass(frozen=True)
class HashtableParams:
    table_id: int
    key_type: DataType
    value_type: DataType


Name = TypeVar("Name", VarHandleParams, HashtableParams)


class _Handle(Kernel[Name]):
    takes = Arity(0)

    def configure(self) -> None:
        """A handle has no type."""

    def execute(self) -> None:
        self.output.assign(asdict(self.params))


def _named_by(handle: Tensor, kind: type[Name], what: str) -> Name:
    """The resource's key in the interpreter's state."""
    fields: Any = handle.value
    if not isinstance(fields, dict) or fields.keys() != kind.__dataclass_fields__.keys():
        fail(f"expected the handle of a {what}, not {handle.describe()}")
    return kind(**fields)


class VarHandle(_Handle[VarHandleParams]):
    """The handle of the variable with this name, in whichever subgraph."""


class AssignVariable(Kernel[None]):
    """Store a tensor in a variable."""

    takes = Arity(2)
    gives = Arity(0)
    typed_input = 1
    traits = Trait.WRITES_STATE

    def configure(self) -> None:
        """A variable takes the type and shape of what it is given."""

    def execute(self) -> None:
        handle, value = self.inputs
        self.context.state[_named_by(handle, VarHandleParams, "variable")] = value.data


class ReadVariable(Kernel[None]):
    """What was last stored in a variable."""

    traits = Trait.READS_STATE

    def configure(self) -> None:
        """The variable's content decides the shape."""

    def execute(self) -> None:
        name = _named_by(self.inputs[0], VarHandleParams, "variable")
        check(name in self.context.state, f"variable '{name.shared_name}' has not been assigned")
        self.output.assign(self.context.state[name])


class ReadBuffer(Kernel[None]):
    """What was last stored in a variable, or else the second operand."""

    takes = Arity(2)
    typed_input = 1
    traits = Trait.READS_STATE

    def configure(self) -> None:
        """The variable's content decides the shape."""

    def execute(self) -> None:
        handle, initial = self.inputs
        name = _named_by(handle, VarHandleParams, "variable")
        self.output.assign(self.context.state.get(name, initial.data))


class Hashtable(_Handle[HashtableParams]):
    """The handle of the table with this number."""


class _TableUser(Kernel[None]):
    def table(self, keys: Tensor | None = None, values: Tensor | None = None) -> HashtableParams:
        table = _named_by(self.inputs[0], HashtableParams, "table")
        if keys is not None and values is not None:
            self.check_type(keys, frozenset({table.key_type}), "keys")
            self.check_type(values, frozenset({table.value_type}), "values")
        return table


class HashtableImport(_TableUser):
    """Fill a table. Only its first import counts, and of a repeated key only the first value."""

    takes = Arity(3)
    gives = Arity(0)

    def configure(self) -> None:
        _, keys, values = self.inputs
        check_shape(values, keys.shape, "the values")

    def execute(self) -> None:
        _, keys, values = self.inputs
        distinct, first = np.unique(keys.data, return_index=True)
        content = distinct, values.data.ravel()[first]
        self.context.state.setdefault(self.table(keys, values), content)


class HashtableFind(_TableUser):
    """The table's value for each key, or the default."""

    takes = Arity(3)

    def configure(self) -> None:
        _, keys, default = self.inputs
        check(default.size > 0, "the default is empty")
        self.output.resize(keys.shape, like=default)

    def execute(self) -> None:
        _, wanted, default = self.inputs
        table = self.table(wanted, default)
        check(table in self.context.state, f"table {table.table_id} has not been imported")
        keys, values = self.context.state[table]
        first: Array = default.data.ravel()[0, ...]
        self.output.write(take_or(values, find_keys(keys, wanted.data), first))


class HashtableSize(_TableUser):
    """The number of keys in a table."""

    def configure(self) -> None:
        self.output.resize((1,), DataType.INT64)

    def execute(self) -> None:
        keys, _ = self.context.state.get(self.table(), ((), ()))
        self.output.write(np.array([len(keys)], np.int64))


class HashtableLookup(Kernel[None]):
    """The row of values for each wanted key, or zeros; and 1 for each key that was found."""

    takes = Arity(3)
    gives = Arity(2)
    typed_input = 2

    def configure(self) -> None:
        wanted, keys, values = self.inputs
        self.check_type(keys, frozenset({DataType.INT32}), "keys")
        check_same_type(wanted, keys)
        check_rank(wanted, 1, "the wanted keys")
        check(values.rank > 0, "the values must have a row for each key")
        check_shape(keys, values.shape[:1], "the keys")
        self.outputs[0].resize((wanted.size, *values.shape[1:]), like=values)
        self.outputs[1].resize(wanted.shape, DataType.UINT8)

    def execute(self) -> None:
        wanted, keys, values = (tensor.data for tensor in self.inputs)
        check((keys[:-1] < keys[1:]).all(), "the keys must be in rising order")
        positions = find_keys(keys, wanted)
        self.outputs[0].write(take_or(values, positions))
        self.outputs[1].write_rounded(positions >= 0)
