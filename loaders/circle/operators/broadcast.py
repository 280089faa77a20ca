from luci_interp.kernels.broadcast import BroadcastTo
from luci_interp.loaders.circle.registry import maps_plainly

maps_plainly({"BROADCAST_TO": BroadcastTo})
