"""The runtimes that `verify`, `debug` and `conformance` know by name."""

from dataclasses import replace
from importlib.metadata import entry_points

from luci_interp.core import InputError, Model
from luci_interp.golden.runtimes.base import Runtime
from luci_interp.golden.runtimes.command import Command
from luci_interp.golden.runtimes.foreign import ENTRY_POINTS, Foreign, Registered
from luci_interp.golden.runtimes.isolated import Isolated, can_be_sent
from luci_interp.golden.runtimes.package import Package
from luci_interp.golden.runtimes.torch import TORCH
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
    description="onnxruntime, optimizations off",
)
OPTIMIZED_ONNXRUNTIME = replace(
    _ONNXRUNTIME,
    name="onnxruntime-optimized",
    session=f"{__package__}.onnxruntime:OptimizedOnnxRuntimeSession",
    reference_session=None,
    description="optimized onnxruntime on {device}",
    is_optimized=True,
    device="CPU",
)
UNSATURATED_ONNXRUNTIME = replace(
    OPTIMIZED_ONNXRUNTIME, session=f"{__package__}.onnxruntime:UnsaturatedOnnxRuntimeSession"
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
    description="LiteRT's reference kernels",
)
_XNNPACK = replace(
    _LITERT,
    name="litert-xnnpack",
    session=f"{__package__}.litert:XnnpackSession",
    reference_session=None,
    description="LiteRT with XNNPACK",
    is_optimized=True,
)
_OPENVINO = Package(
    "openvino",
    {"onnx", "tflite"},
    "openvino",
    f"{__package__}.openvino:OpenVinoSession",
    declines=r"unsupported|not (supported|implemented)|(doesn't|does not) support",
    extra="openvino",
    description="OpenVINO on {device}",
    is_optimized=True,
    device="CPU",
)

RUNTIMES = {
    each.name: each
    for each in (
        INTERPRETER,
        _ONNXRUNTIME,
        _ONNX_REFERENCE,
        _LITERT,
        OPTIMIZED_ONNXRUNTIME,
        _XNNPACK,
        _OPENVINO,
    )
}
OPTIMIZED_NAMES = [name for name, each in RUNTIMES.items() if each.is_optimized]
# torch is no backend: nobody ships a converted model in it.
_REFERENCES = {each.name: each for each in (*RUNTIMES.values(), TORCH) if each.reference_session}
REFERENCE_NAMES = list(_REFERENCES)


def runtime_names() -> list[str]:
    return list(dict.fromkeys([*RUNTIMES, *sorted(entry_points(group=ENTRY_POINTS).names)]))


def runtime_named(text: str) -> Runtime:
    """NAME, or NAME:DEVICE with any OPTION=VALUE after commas. It is not isolated yet."""
    name, has_choice, choice = text.partition(":")
    if name in RUNTIMES:
        return RUNTIMES[name].on(choice) if has_choice else RUNTIMES[name]
    for point in entry_points(group=ENTRY_POINTS, name=text):
        return Registered(point)
    raise InputError(f"the backend must be one of {', '.join(runtime_names())}, not {text!r}")


def choose_subject(backend: object, command: str | None, timeout: float) -> Runtime:
    """What ships the model: a runtime by its name, a caller's object, or a program."""
    if command is not None:
        return Command("command", command, timeout)
    runtime = runtime_named(backend) if isinstance(backend, str) else Foreign(backend)
    if runtime is INTERPRETER:
        raise InputError("checking luci-interp against itself would show nothing")
    return Isolated(runtime, timeout) if can_be_sent(runtime) else runtime


def choose_reference(source: Model, is_alone: bool, given: str | None, timeout: float) -> Runtime:
    """What gives the golden values. With one model `is_alone`, our interpreter is the subject."""
    traits = format_of(source)
    is_native = is_alone or traits.prefers_native_runtime
    name = given or (traits.native_runtime if is_native else INTERPRETER.name)
    if name not in REFERENCE_NAMES:
        raise InputError(f"the golden must be one of {', '.join(REFERENCE_NAMES)}, not {name!r}")
    runtime = _REFERENCES[name]
    if runtime is INTERPRETER and is_alone:
        raise InputError(f"{source.name}: checking luci-interp against itself would show nothing")
    if source.format not in runtime.formats:
        raise InputError(f"{source.name}: {name} cannot run {source.format} models")
    is_here = runtime is INTERPRETER or runtime is TORCH
    return runtime if is_here else Isolated(runtime.as_reference(), timeout)
