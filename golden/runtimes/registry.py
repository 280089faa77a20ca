"""The runtimes that `verify`, `debug` and `conformance` know by name."""

from luci_interp.core import InputError, Model
from luci_interp.golden.runtimes.base import Runtime
from luci_interp.golden.runtimes.isolated import Isolated
from luci_interp.golden.runtimes.package import Package
from luci_interp.loaders import FORMATS, format_of

INTERPRETER = Package(
    "luci-interp",
    set(FORMATS),
    "luci-interp",
    f"{__package__}.interpreter:InterpreterSession",
    f"{__package__}.interpreter:InterpreterSession",
)
_ONNXRUNTIME = Package(
    "onnxruntime",
    {"onnx"},
    "onnxruntime",
    f"{__package__}.onnxruntime:OnnxRuntimeSession",
    f"{__package__}.onnxruntime:FairOnnxRuntimeSession",
    r"NOT_IMPLEMENTED|not a registered function|No Op registered|official support for domain"
    r"|not (currently |yet )?(supported|implemented)|unsupported|only supports?",
)
_ONNX_REFERENCE = Package(
    "onnx-reference",
    {"onnx"},
    "onnx",
    f"{__package__}.onnx_reference:OnnxReferenceSession",
    declines=r"^(NotImplementedError|RuntimeImplementationError)",
)
_LITERT = Package(
    "litert",
    {"circle", "tflite"},
    "ai-edge-litert",
    f"{__package__}.litert:LiteRTSession",
    f"{__package__}.litert:FairLiteRTSession",
    r"failed to prepare|Didn't find op|unresolved custom op|unsupported"
    r"|not (currently )?(supported|implemented)|only supports?|supported currently",
    arithmetic="tflite",
    extra="litert",
)

RUNTIMES = {each.name: each for each in (INTERPRETER, _ONNXRUNTIME, _ONNX_REFERENCE, _LITERT)}
REFERENCE_NAMES = [name for name, each in RUNTIMES.items() if each.reference_session]


def choose_reference(source: Model, is_alone: bool, given: str | None, timeout: float) -> Runtime:
    """What gives the golden values. With one model `is_alone`, our interpreter is the subject."""
    traits = format_of(source)
    is_native = is_alone or traits.prefers_native_runtime
    name = given or (traits.native_runtime if is_native else INTERPRETER.name)
    if name not in REFERENCE_NAMES:
        raise InputError(f"the golden must be one of {', '.join(REFERENCE_NAMES)}, not {name!r}")
    runtime = RUNTIMES[name]
    if runtime is INTERPRETER and is_alone:
        raise InputError(f"{source.name}: checking luci-interp against itself would show nothing")
    if source.format not in runtime.formats:
        raise InputError(f"{source.name}: {name} cannot run {source.format} models")
    return runtime if runtime is INTERPRETER else Isolated(runtime.as_reference(), timeout)
