from luci_interp.kernels.movement.update_slice import DynamicUpdateSlice
from luci_interp.loaders.circle.registry import maps_plainly

maps_plainly({"DYNAMIC_UPDATE_SLICE": DynamicUpdateSlice})
