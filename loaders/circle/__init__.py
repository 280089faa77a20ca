"""The front end for circle and for TFLite, whose schema circle extends."""

from dataclasses import replace

from luci_interp.loaders.format import Format

TFLITE = Format(
    "tflite",
    "TFLite",
    mark=b"TFL3",
    reader=f"{__name__}.reader:read_circle",
    mappings=f"{__name__}.registry:table",
    cutter=f"{__name__}.cutter:CircleCutter",
    other_files=f"{__name__}.storage:external_files",
    native_runtime="litert",
    prefers_native_runtime=False,
    channels_first=False,
    declared_types_bind=True,
    has_nominal_open_axes=True,
)
CIRCLE = replace(TFLITE, name="circle", title="circle", mark=b"CIR0", records_ranges=True)
