from luci_interp.kernels.linear.signal import RFFT2D
from luci_interp.loaders.circle.registry import maps_plainly

maps_plainly({"RFFT2D": RFFT2D})
