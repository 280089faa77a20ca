from luci_interp.kernels.movement.identity import Identity
from luci_interp.loaders.circle.registry import maps_plainly

# Sparse tensors are made dense when they are read.
maps_plainly({"DENSIFY": Identity})
