from luci_interp.kernels.movement.broadcast import Expand, Tile
from luci_interp.loaders.onnx.registry import maps_plainly

maps_plainly({"Expand": Expand}, since=8)
maps_plainly({"Tile": Tile}, since=6)
