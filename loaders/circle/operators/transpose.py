from luci_interp.kernels.movement.transpose import Transpose
from luci_interp.loaders.circle.registry import maps_plainly

maps_plainly({"TRANSPOSE": Transpose})
