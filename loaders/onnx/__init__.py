"""The ONNX front end."""

from luci_interp.loaders.format import Format

ONNX = Format(
    "onnx",
    "ONNX",
    mark=None,
    reader=f"{__name__}.reader:read_onnx",
    mappings=f"{__name__}.registry:table",
    cutter=f"{__name__}.cutter:OnnxCutter",
    native_runtime="onnxruntime",
    prefers_native_runtime=True,
    channels_first=True,
    declared_types_bind=False,
    packages=("onnx",),
    other_files=f"{__name__}.reader:external_files",
)
