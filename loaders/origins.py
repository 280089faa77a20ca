"""Read where a node comes from, out of what PyTorch records while it exports."""

import re
from collections.abc import Mapping

from luci_interp.core.graph import Origin

_FRAME = re.compile(r'File "([^"\n]*)", line (\d+)[^\n]*(?:\n +(?!File ")(\S[^\n]*))?')
# Told by the path alone, since the trace may be another machine's.
_TORCH_OWN = re.compile(
    r"^<eval_with_key|-packages/torch/|(^|/)torch/(_\w+|amp|ao|export|functional|fx|nn|utils)[/.]"
)
_QUOTED = re.compile(r"""'([^']*)'|"([^"]*)\"""")


def origin_in(module: str | None, trace: str) -> Origin | None:
    """With the innermost frame of the trace that lies outside torch."""
    for file, number, text in reversed(_FRAME.findall(trace)):
        path = file.replace("\\", "/")
        if not _TORCH_OWN.search(path):
            return Origin(module, f"{path.rpartition('/')[2]}:{number}", text.strip() or None)
    return None if module is None else Origin(module)


def origin_of_export(notes: Mapping[str, object]) -> Origin | None:
    """From the metadata that `torch.onnx.export` gives a node."""
    scopes, trace = (notes.get(f"pkg.torch.onnx.{key}") for key in ("name_scopes", "stack_trace"))
    # A list in Python's syntax: the modules from the outermost in, and then the node itself.
    names = [a or b for a, b in _QUOTED.findall(scopes)] if isinstance(scopes, str) else []
    return origin_in(names[-2] if names[1:] else None, trace if isinstance(trace, str) else "")
