"""What the rest of the program may know of a file format."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Format:
    """A front end states these once. Its code is named as "module:name", and loads on first use."""

    # Also the suffix of its files.
    name: str
    title: str
    # The four bytes that its files have at offset 4. A file that nothing tells is read as ONNX.
    mark: bytes | None
    # `reader(content, origin, limits)` gives a `Model`.
    reader: str
    # `mappings()` imports the translations of its operators.
    mappings: str
    # A class with `reads(node)`, `write(cut)` and, as `lift` asks, `write_body`; made from a model.
    # None if its models cannot be cut.
    cutter: str | None
    # The runtime that defines what its models compute, and whether that is a source's golden.
    native_runtime: str
    prefers_native_runtime: bool
    # Whether images have their channels on axis 1, and not last.
    channels_first: bool
    # Whether kernels need their results' declared types, scales included. Such a model also needs
    # an arithmetic profile. Where they do not, the scales are operands of quantized operators.
    declared_types_bind: bool
    # Whether an axis may be declared open and yet work at one size only, with no fault in that.
    has_nominal_open_axes: bool = False
    # Whether `record-minmax` can write its tensors' ranges.
    records_ranges: bool = False
    # The packages whose versions decide how it is read.
    packages: tuple[str, ...] = ()
    # `other_files(model)` gives the files that it keeps weights in.
    other_files: str | None = None
    # Whether reading a file may run code in it, so that the user must vouch for it.
    needs_trust: bool = False
