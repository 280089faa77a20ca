from luci_interp.kernels.broadcast import Expand
from luci_interp.loaders.onnx.registry import maps_plainly

maps_plainly({"Expand": Expand}, since=8)
