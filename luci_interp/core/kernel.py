"""The base classes of all operators."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Generator, Mapping, Sequence
from dataclasses import dataclass, is_dataclass
from functools import cache
from typing import Any, ClassVar, Generic, NamedTuple, TypeAlias, TypeVar, cast, get_args

from luci_interp.core.context import Context
from luci_interp.core.data_type import ANY_TYPE, DataType, Types
from luci_interp.core.domains import Domain
from luci_interp.core.errors import UnsupportedTypeError, fail
from luci_interp.core.tensor import Tensor
from luci_interp.core.tensor_type import Array, Value
from luci_interp.core.traits import Trait

Params = TypeVar("Params")
# The least and the greatest value, which broadcast to a result.
Bounds: TypeAlias = tuple[Array | float, Array | float]


@dataclass(frozen=True)
class Arity:
    """How many inputs or outputs a kernel has."""

    required: int
    optional: int = 0
    variadic: bool = False

    def complete(self, tensors: Sequence[Tensor | None], what: str) -> tuple[Tensor, ...]:
        """The tensors, with an omitted one for each that is None or left off the end."""
        most = self.required + self.optional
        if len(tensors) < self.required or (len(tensors) > most and not self.variadic):
            upto = " or more" if self.variadic else f" to {most}" if self.optional else ""
            fail(f"takes {self.required}{upto} {what}, not {len(tensors)}")
        padded = [*tensors, *[None] * (most - len(tensors))]
        return tuple([Tensor.omitted() if tensor is None else tensor for tensor in padded])


class Kernel(ABC, Generic[Params]):
    """One operator: `configure` checks the operands and types the outputs, `execute` computes.

    `configure` runs again only when the inputs' types, or data that it read, have changed.
    """

    takes: ClassVar[Arity] = Arity(1)
    gives: ClassVar[Arity] = Arity(1)
    # The element types of the input at `typed_input`, for `check_type`, `inspect` and the docs.
    types: ClassVar[Types] = ANY_TYPE
    typed_input: ClassVar[int] = 0
    # What it is, beyond what its bases are, and which values suit the operands at these positions.
    traits: ClassVar[Trait] = Trait(0)
    domains: ClassVar[Mapping[int, Domain]] = {}
    # If each result follows one element of each operand: the values between which it is monotone.
    turning_points: ClassVar[tuple[float, ...] | None] = None
    # True if two runtimes may rightly give different results.
    is_random: ClassVar[bool] = False

    def __init__(
        self,
        inputs: Sequence[Tensor | None],
        outputs: Sequence[Tensor | None],
        params: Params | None = None,
        context: Context | None = None,
    ) -> None:
        self.inputs = self.takes.complete(inputs, "inputs")
        self.outputs = self.gives.complete(outputs, "outputs")
        self.params = cast(Params, _default_params(type(self)) if params is None else params)
        self.context = context or Context()
        self._prepared: dict[str, Array] = {}
        self._reserved = 0

    @property
    def output(self) -> Tensor:
        return self.outputs[0]

    @abstractmethod
    def configure(self) -> None:
        """Check types and shapes, and `resize` each output."""

    @abstractmethod
    def execute(self) -> None:
        """Compute, and `write` each output."""

    @classmethod
    def result_bounds(cls, params: Params, operands: Sequence[Array]) -> Bounds | None:
        """What its result stays within, whatever values its first operand has. None if unknown."""
        return None

    def check_type(self, tensor: Tensor, types: Types | None = None, role: str = "input") -> None:
        """Refuse an element type outside `types`, by default the kernel's own."""
        allowed = self.types if types is None else types
        if tensor.element_type not in allowed:
            names = ", ".join(str(member) for member in DataType if member in allowed)
            message = f"{type(self).__name__} does not take {role} of type {tensor.element_type}"
            fail(f"{message}, only {names}", UnsupportedTypeError)

    def prepared(self, key: str, tensor: Tensor, prepare: Callable[[Array], Array]) -> Array:
        """`prepare(tensor.data)`, kept under `key` if the tensor is constant and there is room."""
        if key in self._prepared:
            return self._prepared[key]
        result = prepare(tensor.data)
        if tensor.is_constant and self.reserve(result.nbytes):
            self._prepared[key] = result
        return result

    def reserve(self, byte_count: int) -> bool:
        """Take room in the interpreter's cache until the next `configure`, if there is any."""
        if byte_count > self.context.cache_budget:
            return False
        self.context.cache_budget -= byte_count
        self._reserved += byte_count
        return True

    def forget_prepared(self) -> None:
        self.context.cache_budget += self._reserved
        self._reserved = 0
        self._prepared.clear()


@cache
def _default_params(kernel: type) -> Any:
    """The record that the kernel's class names, with its defaults. None if it names none."""
    bases = (base for each in kernel.__mro__ for base in vars(each).get("__orig_bases__", ()))
    named = next(
        (each for base in bases for each in get_args(base) if isinstance(each, type)), None
    )
    if named is None or not is_dataclass(named):
        return None
    try:
        return named()
    except TypeError:
        fail(f"{kernel.__name__} needs its {named.__name__}")


class Call(NamedTuple):
    """A request to run the graph at this position of `Model.graphs`."""

    graph: int
    inputs: Sequence[Value]


Calls: TypeAlias = Generator[Call, list[Value], None]


class ControlFlow(Kernel[Params]):
    """A kernel that runs subgraphs. It yields its calls, so that a debugger can step into them."""

    takes = Arity(0, variadic=True)
    gives = Arity(0, variadic=True)
    traits = Trait.CALLS

    @abstractmethod
    def calls(self) -> Calls:
        """Get results with `outputs = yield Call(graph, inputs)`, and `assign` each output."""

    def execute(self) -> None:
        fail("control flow runs only inside an interpreter, which has the subgraphs")
